# For `make demo`: a time budget, so that it ends within four minutes on a small machine.
network: lite
minutes: 2.75
batch: 32
rate: 0.008
# The scenes have buildings and colours enough of their own.
structures: 0
colour: 0.5
on_target: 0.65
