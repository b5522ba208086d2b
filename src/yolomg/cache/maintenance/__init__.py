"""The commands that inspect, copy, repair and tidy a cache."""
