"""Dataset descriptors, label formats and splits."""
