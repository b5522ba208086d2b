# Birds that glide or flap, without labels. The track classifier learns from train, and its evidence model from val.
name: birds
videos: birds/*.mp4
no_targets: true
splits:
  val: [soaring, flock]
rest: train
