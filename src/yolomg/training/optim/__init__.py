"""The optimisers, the learning rate and the averaging of weights."""
