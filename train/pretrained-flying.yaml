# The second step of the shipped weights, which starts from the first and adds whatever flies.
# `make pretrained` names the caches in this order: halmstad, halmstad-ir, backgrounds, refilmed, ground.
network: lite
flying: true
anchor: 0.9
blend: 0.6
epochs: 4
crop: 128
batch: 16
shares: [0.28, 0.14, 0.36, 0.16, 0.06]
loose: [halmstad, halmstad-ir]
plant: 0.9
hard_negatives: 0.2
blank: 0.03
on_target: 0.75
rate: 0.003
validations: 1
false_alarms: 0.06
