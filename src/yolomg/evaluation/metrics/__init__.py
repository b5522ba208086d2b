"""Matching detections with labels, and the scores that follow. Arrays in, numbers out."""
