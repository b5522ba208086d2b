"""The first half of a build: finding the videos and labels, and updating what the cache's records say of them."""
