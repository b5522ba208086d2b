"""Moves a cache between folders and buckets: staging makes a copy in a folder, and publishing adds to a bucket."""
