# gradsift compare benchmarks/classifiers.yaml
#
# The AttDef paper's comparison on SST-2, at a size for a CPU. It reads sst2-train.tsv, -dev.tsv and -test.tsv.
out: runs/classifiers
base:
  classifier: { model: { name: distilbert/distilbert-base-uncased }, epochs: 1, learning_rate: 5.0e-5 }
  filter: { discriminator: google-bert/bert-base-uncased }
  evaluate: { rows: 600 }
datasets:
  sst2: { data: { source: sst2-train.tsv, dev: sst2-dev.tsv, test: sst2-test.tsv } }
attacks: [badnl, insent]
defences:
  none:
  attdef: &attdef { guard.discriminator: google-bert/bert-base-uncased }
  attdef-prior: *attdef
  attdef-gradient:
    filter.observe: true
    guard: { method: attdef-prior, attribution: gradient, discriminator: google-bert/bert-base-uncased }
  onion:
  rap:
  bfclass:
  sift:
  unpoisoned:
