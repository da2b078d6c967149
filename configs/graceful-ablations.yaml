# gradsift compare configs/graceful-ablations.yaml
#
# The GraCeFul paper's ablations of target, clustering and poison ratio, at a size for a CPU, scored on the filter alone.
# Add --set 'base.train={}' to train and evaluate in each cell too.
out: runs/graceful-ablations
base:
  filter: { method: graceful }
  evaluate: { silhouette: true }
  extract: { cache: runs/graceful-ablations/cache }
datasets:
  webqa: { data: { benchmark: webqa, source: hf://stanfordnlp/web_questions, rows: 1000 } }
attacks:
  badnets:
  rate-0.01: { poison: { attack: badnets, rate: 0.01 } }
  rate-0.05: { poison: { attack: badnets, rate: 0.05 } }
  rate-0.25: { poison: { attack: badnets, rate: 0.25 } }
  rate-0.4: { poison: { attack: badnets, rate: 0.4 } }
defences:
  graceful:
  last-lora-b: { filter: { target: last_lora_b } }
  first-lora-b: { filter: { target: first_lora_b } }
  kmeans: { filter: { clustering: kmeans } }
  spectral: { filter: { clustering: spectral } }
exclude: ["*/rate-*/*-lora-b"]
