# The paper's text (section III-A): full resolution, with opening and closing.
frames: 3
step: 2
blur: 11
morphology: true
reduce: 1
grid: 30
