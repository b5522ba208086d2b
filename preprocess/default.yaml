# Three frames, two apart, at half resolution. No opening: it erodes the smallest targets.
frames: 3
step: 2
blur: 11
morphology: false
reduce: 2
grid: 16
