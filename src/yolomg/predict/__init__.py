"""Raw video to detections, with no cache."""
