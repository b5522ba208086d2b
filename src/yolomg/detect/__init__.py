"""From frames and maps to boxes: on whole frames or guided by motion, and linked over time."""
