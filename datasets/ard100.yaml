name: ard100
download: |
  Get ARD100 (27 GB) from https://zenodo.org/records/15870538 and unzip the videos. Expected layout:
    train_videos/phantom09.mp4 ...
    test_videos/phantom02.mp4 ...
    annotations.zip as it is, or unpacked: annotations/phantom02/phantom02_0001.xml ...
classes: [drone]
videos: ["**/train_videos/*.mp4", "**/test_videos/*.mp4"]
labels:
  format: voc
  path: ["**/annotations/**/{video}/*.xml", "**/annotations.zip/**/{video}/*.xml"]
  first_frame: 1
  missing: unlabelled  # The videos run up to 30 frames past their labels.
together:
  - [phantom32, phantom44]  # phantom44 reportedly repeats phantom32's frames.
splits:  # The authors' 65 and 35. A tenth of the 65 is held out for validation.
  train: [
    phantom09, phantom10, phantom14, phantom17, phantom19, phantom20, phantom28, phantom29,
    phantom30, phantom32, phantom36, phantom40, phantom42, phantom43, phantom44, phantom46,
    phantom63, phantom65, phantom66, phantom68, phantom70, phantom71, phantom74, phantom75,
    phantom76, phantom77, phantom78, phantom80, phantom81, phantom82, phantom84, phantom85,
    phantom86, phantom87, phantom89, phantom90, phantom101, phantom103, phantom104, phantom105,
    phantom106, phantom107, phantom108, phantom109, phantom111, phantom112, phantom114, phantom115,
    phantom116, phantom117, phantom118, phantom120, phantom132, phantom137, phantom138, phantom139,
    phantom140, phantom142, phantom143, phantom145, phantom146, phantom147, phantom148, phantom149,
    phantom150
  ]
  test: [
    phantom02, phantom03, phantom04, phantom05, phantom08, phantom22, phantom39, phantom41,
    phantom45, phantom47, phantom50, phantom54, phantom55, phantom56, phantom57, phantom58,
    phantom60, phantom61, phantom64, phantom73, phantom79, phantom92, phantom93, phantom94,
    phantom95, phantom97, phantom102, phantom110, phantom113, phantom119, phantom133, phantom135,
    phantom136, phantom141, phantom144
  ]
subsets:
  new-scenes: [
    phantom02, phantom03, phantom04, phantom05, phantom47, phantom50, phantom54, phantom55,
    phantom56, phantom57, phantom58, phantom60
  ]
  # One of the authors' scripts also counts phantom92, 93 and 94.
  low-light: [
    phantom95, phantom97, phantom133, phantom135, phantom136
  ]
