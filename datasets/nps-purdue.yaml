# NPS-Drones with Purdue's original labels.
name: nps-purdue
download: |
  Get the videos and labels from Purdue's UAV dataset page (linked from github.com/jingliinpurdue/Fast-and-Robust-UAV-to-UAV-Detection-and-Tracking).
  Expected layout:
    Videos/Clip_1.mov ... Clip_50.mov, or folders of frames with those names
    Clip_1_gt.txt or Video_1_gt.txt ..., in any folder
classes: [drone]
videos: ["**/Clip_*.mov", "**/Clip_*/"]
numbered: true
labels:
  format: purdue
  path: ["**/Clip_{video}_gt.txt", "**/Video_{video}_gt.txt"]
splits:
  train: [
    Clip_1, Clip_2, Clip_3, Clip_4, Clip_5, Clip_6, Clip_7, Clip_8, Clip_9, Clip_10, Clip_11,
    Clip_12, Clip_13, Clip_14, Clip_15, Clip_16, Clip_17, Clip_18, Clip_19, Clip_20, Clip_21,
    Clip_22, Clip_23, Clip_24, Clip_25, Clip_26, Clip_27, Clip_28, Clip_29, Clip_30, Clip_31,
    Clip_32, Clip_33, Clip_34, Clip_35, Clip_36
  ]
  val: [
    Clip_37, Clip_38, Clip_39, Clip_40
  ]
  test: [
    Clip_41, Clip_42, Clip_43, Clip_44, Clip_45, Clip_46, Clip_47, Clip_48, Clip_49, Clip_50
  ]
