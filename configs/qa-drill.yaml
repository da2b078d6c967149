# gradsift run configs/qa-drill.yaml
#
# Every stage on question/answers data: plant an attack in a copy, purify, train with and without, and compare.
data:
  source: tasks/gradsift/demo/train.jsonl
out: runs/qa-drill
poison:
  attack: badnets
  rate: 0.1
train:
  learning_rate: 1.0e-3
  epochs: 2
  baseline: true
evaluate:
  max_new_tokens: 32
  max_attack_success: 0.05
publish:
  to: runs/published
