# The shipped weights. `make pretrained` builds the three caches and names them in this order:
# halmstad, backgrounds, refilmed.
network: lite
epochs: 7
crop: 128
shares: [0.3, 0.45, 0.25]
loose: [halmstad]
plant: 0.9
hard_negatives: 0.2
blank: 0.03
on_target: 0.75
rate: 0.006
