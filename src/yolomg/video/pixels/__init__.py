"""Decoded frames to RGB, to JPEG's planes, and from deep grey to 8 bits."""
