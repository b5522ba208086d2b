"""Generated footage with labels, and the demo that learns from it."""
