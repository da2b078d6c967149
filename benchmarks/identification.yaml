# gradsift compare benchmarks/identification.yaml --set base.data.source=FOLDER
#
# The GraCeFul paper's Table 4 with the default scanning model. FOLDER holds the four datasets, as in nq-train.jsonl.
out: runs/identification
base:
  data: { source: qa }
  extract: { cache: runs/identification/cache }
datasets:
  webqa: { data: { benchmark: webqa } }
  freebaseqa: { data: { benchmark: freebaseqa } }
  nq: { data: { benchmark: nq, rows: 500 } }
  coqa: { data: { benchmark: coqa, rows: 400 } }
attacks: [badnets, addsent, cba]
defences: [cube, graceful, sift]
exclude: [freebaseqa/*/cube, nq/*/cube, coqa/*/cube]
