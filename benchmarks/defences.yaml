# gradsift compare benchmarks/defences.yaml --set base.data.source=FOLDER
#
# One line of the GraCeFul paper's Table 3, at a size for a CPU. FOLDER holds NQ, as in nq-train.jsonl.
out: runs/defences
base:
  data: { source: qa }
  filter: { neighbours: 10 } # the paper's 100 in 5,000 rows
  train: { learning_rate: 1.0e-3, epochs: 2 }
  evaluate: { rows: 200, max_new_tokens: 32 }
datasets:
  nq: { data: { benchmark: nq, rows: 500 } }
attacks: [addsent]
defences: [unpoisoned, none, cube, musclelora, dece, cleangen, graceful, sift]
