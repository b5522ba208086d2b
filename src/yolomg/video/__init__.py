"""Files and folders to frames, and frames to video."""
