# The light network on crops: an experiment in minutes on a laptop.
network: lite
epochs: 30
batch: 32
rate: 0.008
