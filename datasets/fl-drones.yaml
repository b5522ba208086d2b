# No split is built in: every video trains or validates. Copy this file and add `splits` to test.
name: fl-drones
download: |
  Ask FL-Drones' authors for the videos; Dogfight's labels are at github.com/mwaseema/Drone-Detection.
  Expected layout, in any folders:
    Video_1.avi ... (or .mp4, .mov)
    Video_001.txt ...
classes: [drone]
videos: ["**/Video_*.avi", "**/Video_*.mp4", "**/Video_*.mov"]
numbered: true
labels:
  format: dogfight
  path: "**/Video_{video}.txt"
