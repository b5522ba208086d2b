"""Ranks scores that were measured in the same way."""
