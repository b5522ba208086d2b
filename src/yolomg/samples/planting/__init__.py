"""Draws drones, and things that are not drones, into crops and their maps."""
