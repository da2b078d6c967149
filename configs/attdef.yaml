# gradsift compare configs/attdef.yaml
#
# The AttDef paper's comparison on SST-2, with its own settings: BERT-base for 8 epochs, and ELECTRA-large.
# It reads sst2-train.tsv, sst2-dev.tsv and sst2-test.tsv, which have a sentence and a label column.
out: runs/attdef
base:
  classifier: {}
  evaluate: { rows: 2000 }
datasets:
  sst2: { data: { source: sst2-train.tsv, dev: sst2-dev.tsv, test: sst2-test.tsv } }
attacks:
  badnl:
  badnl-mid: { poison: { attack: badnl, triggers: [stop, intentions, santa, spider-man, visceral] } }
  badnl-high: { poison: { attack: badnl, triggers: [with, an, about, all, story] } }
  insent:
defences: [none, attdef, attdef-prior, onion, rap, bfclass, sift, unpoisoned]
