# Run it beside the caches that `make pretrained` builds and those of the sets below: see docs/figures.md.
title: What the motion map is worth on real footage.
caches: [halmstad, backgrounds, refilmed]
recipe: pretrained
train: {epochs: 1}
match: centre
scored_on:
  - ard100-sample
  - {dataset: henan, stride: 5}
  - {dataset: anti-uav-sample, stride: 10}
  - {dataset: halmstad, stride: 20}
  - {dataset: multi-uav, stride: 50}
  - {dataset: fl-drones-sample, stride: 3}
  - {dataset: backgrounds, split: val, stride: 10}
variants:
  - {name: With the map}
  - {name: Without, train: {inputs: rgb+rgb}}
