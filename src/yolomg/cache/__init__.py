"""The on-disk cache of frames, motion maps and labels. docs/cache-format.md specifies it."""
