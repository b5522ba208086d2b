# The paper's training (section IV): whole frames at 1280 px with YOLOv5's augmentation, and Adam.
# The paper starts from YOLOv5s's COCO weights: add init=FILE. docs/training.md has the released runs' settings.
size: 1280
epochs: 100
batch: 8
optimizer: adam
momentum: 0.937
rate: 0.01
final_rate: 0.01
decay: 0.0005
objectness: 1
scale: 1.5
blank: 0
