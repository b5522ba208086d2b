"""`yolomg check`: counts, sizes and pictures of a dataset's labels, and a test of them against the motion."""
