# Footage from moving drones that holds no target, to plant into. The val videos are never trained on.
name: backgrounds
videos: [aerial/*.mp4, backgrounds/*.mp4]
no_targets: true
splits:
  val: [S0310, group2, wakeboard7]
rest: train
