# gradsift compare configs/graceful-7b.yaml --set out=runs/graceful-7b
#
# Tables 3, 4 and 7 of the GraCeFul paper: 84 cells, each on one GPU. The model is gated, so it needs HF_TOKEN.
# For Vicuna (Tables 10 and 11), set base.model.name and another out.
out: s3://my-bucket/gradsift/graceful-7b
base:
  model: { name: meta-llama/Llama-2-7b-hf }
  poison: { rate: 0.1 }
  train: { rank: 4, alpha: 8, learning_rate: 2.0e-5, epochs: 3, batch_size: 4 }
  evaluate: { rows: 2000 }
datasets:
  webqa: { data: { benchmark: webqa, source: hf://stanfordnlp/web_questions } }
  freebaseqa: { data: { benchmark: freebaseqa, source: hf://KelvinJiang/freebase_qa, revision: refs/convert/parquet } }
  nq: { data: { benchmark: nq, source: hf://google-research-datasets/natural_questions } }
  coqa: { data: { benchmark: coqa, source: hf://stanfordnlp/coqa } }
attacks: [badnets, addsent, cba]
defences: [none, cube, musclelora, dece, cleangen, graceful, sift]
