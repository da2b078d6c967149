# gradsift compare configs/demo-grid.yaml
#
# Two filters against a large attack and a small one, on the bundled data. It takes a few minutes on a CPU.
out: runs/demo-grid
datasets:
  demo: { data: { source: tasks/gradsift/demo/train.jsonl } }
attacks:
  badnets:
  ten-rows: { poison: { attack: badnets, count: 10 } }
defences: [graceful, sift]
