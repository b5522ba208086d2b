"""A cache's labelled frames as pictures and labels for other detectors."""
