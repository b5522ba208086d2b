# Cars seen from high above, with no target. Only the evidence model is fitted on them.
name: traffic
videos: traffic/*.mp4
no_targets: true
splits:
  val: [interchange]
