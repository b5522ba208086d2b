# Large birds that mostly glide, without labels. Only the track classifier learns from them, and never from val.
name: birds
videos: birds/*.mp4
no_targets: true
splits:
  val: [soaring]
rest: train
