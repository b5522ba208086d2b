"""The network: two stems, fusion, a slim YOLOv5 backbone and neck, and the heads."""
