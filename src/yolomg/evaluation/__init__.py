"""Scores detections against a cache's labels."""
