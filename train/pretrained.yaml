# The shipped network. `make pretrained` names its caches, with their `shares` and those that are `loose`.
network: lite
flying: true
see_shrunk: true
epochs: 23
crop: 128
batch: 32
plant: 0.9
hard_negatives: 0.2
blank: 0.03
on_target: 0.75
rate: 0.004
validations: 1
false_alarms: 0.06
