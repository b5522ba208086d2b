# Native-resolution crops around targets, around other motion, and on clutter.
# Every setting and its default is listed in docs/training.md.
epochs: 30
