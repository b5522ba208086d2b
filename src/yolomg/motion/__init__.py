"""Frames to motion maps, by the paper's section III-A: alignment, differences and recipes."""
