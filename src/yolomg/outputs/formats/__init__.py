"""The formats that `predict` saves."""
