# Aeroplanes and helicopters, which teach the track classifier that a dark, stiff thing in the sky is no bird.
name: aircraft
videos: aircraft/videos/*.mp4
labels:
  format: drone-vs-bird
  path: aircraft/labels/{video}.txt
rename: {airplane: drone, helicopter: drone}
splits:
  val: []
