name: drone-vs-bird
download: |
  Ask the Drone-vs-Bird challenge's organisers for the videos; the labels are at github.com/wosdetc/challenge.
  Expected layout, in any folders:
    gopro_000.mp4 ...
    gopro_000.txt ...
classes: [drone]
ignore: [bird]
videos: ["**/*.mp4", "**/*.avi", "**/*.mpg", "**/*.mov"]
labels:
  format: drone-vs-bird
  path: "**/{video}.txt"
rest: train
splits:  # The videos that the YOLOMG authors' script tests on.
  test: [
    gopro_000, gopro_003, gopro_007, gopro_008, GOPR5848_004, GOPR5847_003, GOPR5846_005,
    GOPR5843_005, GOPR5845_001, GOPR5842_002, 2019_08_19_GOPR5869_1530_phantom,
    2019_09_02_GOPR5871_1058_solo
  ]
