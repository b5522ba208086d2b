# Footage from the ground that holds no target: poles and roofs against the sky. The val video is never trained on.
name: ground
videos: ground/*.mp4
no_targets: true
splits:
  val: [square]
rest: train
