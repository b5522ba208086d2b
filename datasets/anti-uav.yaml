# The infrared half of Anti-UAV, as videos (the 2020 and 2021 releases) or as folders of frames (Anti-UAV410 and later).
name: anti-uav
download: |
  Get Anti-UAV from its authors (linked from github.com/ZhaoJ9014/Anti-UAV). Expected layout, in train/, val/ and test/:
    SEQUENCE/infrared.mp4 and SEQUENCE/infrared.json, or
    SEQUENCE/IR.mp4 and SEQUENCE/IR_label.json, or
    SEQUENCE/000001.jpg ... and SEQUENCE/IR_label.json
classes: [drone]
videos: ["**/{video}/infrared.mp4", "**/{video}/IR.mp4", "*/", "**/train/*/", "**/val*/*/", "**/test*/*/"]
labels:
  format: anti-uav
  path: ["**/{video}/infrared.json", "**/{video}/IR_label.json"]
split_folders: {train: train, val: [val, validation], test: [test, test-dev]}
rest: train
