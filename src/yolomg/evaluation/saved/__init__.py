"""Saved predictions, ours or another detector's: reading them, and checking what they cover."""
