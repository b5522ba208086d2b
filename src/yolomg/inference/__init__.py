"""A frame and its map to boxes: weights, the two runtimes, whole frames and guided tiles."""
