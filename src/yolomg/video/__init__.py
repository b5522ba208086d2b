"""Files, folders of frames, pipes, cameras and URLs to frames, and frames to video."""
