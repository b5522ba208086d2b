"""The second half of a build: planning the missing shards of frames and maps, and having workers make them."""
