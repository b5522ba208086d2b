# The light network on crops: an experiment in minutes on a laptop.
network: lite
epochs: 30
crop: 96
