# No split is built in: every video trains or validates. Copy this file and add `splits` to test.
name: ard-mav
download: |
  Get ARD-MAV from its authors. Expected layout:
    videos/phantom05.mp4 ...
    Annotations/phantom05/phantom05_0001.xml ...
classes: [drone]
videos: "**/videos/*.mp4"
labels:
  format: voc
  path: "**/Annotations/{video}/*.xml"
  first_frame: 1
together:
  - [phantom32, phantom44]
