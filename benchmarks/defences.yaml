# gradsift compare benchmarks/defences.yaml --set base.data.source=FOLDER
#
# One line of the GraCeFul paper's Table 3, at a size for a CPU. FOLDER holds NQ, as short_contexts.py writes it.
out: runs/defences
base:
  data: { source: short }
  filter: { neighbours: 13 } # the paper's 100 in 5,000 rows
  train: { learning_rate: 2.0e-3, epochs: 2 }
  evaluate: { rows: 200, max_new_tokens: 32, batch_size: 100 }
datasets:
  nq: { data: { benchmark: nq, rows: 640 } }
attacks: [badnets]
defences: [none, cube, musclelora, dece, cleangen, graceful, sift, unpoisoned]
