"""Training from a cache. It needs neither the videos nor a decoder."""
