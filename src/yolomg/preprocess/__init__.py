"""From videos to motion maps: decoding, alignment, differences and the parallel build."""
