# The shipped weights. `make pretrained` builds the three caches and names them in this order:
# halmstad, backgrounds, refilmed.
network: lite
epochs: 6
crop: 128
batch: 16
shares: [0.35, 0.43, 0.22]
loose: [halmstad]
plant: 0.9
hard_negatives: 0.2
blank: 0.03
on_target: 0.75
rate: 0.006
validations: 1
false_alarms: 0.04
