# Any set of drones in MOTChallenge's layout. Copy this file to give it a name and classes of its own.
name: motchallenge
download: |
  Expected layout, optionally in train/, val/ and test/:
    SEQUENCE/img1/000001.jpg ...
    SEQUENCE/gt/gt.txt
classes: [drone]
videos: "**/{video}/img1"
labels:
  format: mot
  path: "**/{video}/gt/gt.txt"
split_folders: {train: train, val: [val, validation], test: test}
rest: train
