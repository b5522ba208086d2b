# The visible-light half of Anti-UAV. anti-uav has the infrared one.
name: anti-uav-rgb
download: |
  Get Anti-UAV from its authors (linked from github.com/ZhaoJ9014/Anti-UAV). Expected layout, in train/, val/ and test/:
    SEQUENCE/visible.mp4 and SEQUENCE/visible.json, or
    SEQUENCE/RGB.mp4 and SEQUENCE/RGB_label.json
classes: [drone]
videos: ["**/{video}/visible.mp4", "**/{video}/RGB.mp4"]
labels:
  format: anti-uav
  path: ["**/{video}/visible.json", "**/{video}/RGB_label.json"]
split_folders: {train: train, val: [val, validation], test: [test, test-dev]}
rest: train
