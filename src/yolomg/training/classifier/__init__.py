"""Trains the track classifier, on the first stage's own tracks and on planted ones."""
