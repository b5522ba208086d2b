"""Turns a decoded frame into the array that a player shows."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter


def display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """(2, 2). A stored pixel's (x, y), times this, is where it is shown."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if stored is None else np.frombuffer(stored, np.int32).reshape(3, 3)[:2, :2].astype(float)


def is_mirrored(frame: av.VideoFrame) -> bool:
    return bool(np.linalg.det(display_matrix(frame)) < 0)


def as_shown(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Turned and mirrored, to the nearest quarter turn."""
    (across, slant_down), (slant_across, down) = matrix
    if abs(slant_down) > abs(across):
        pixels, across, down = pixels.swapaxes(0, 1), slant_across, slant_down
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


class Converter:
    """Gives (H, W, 3) uint8 for ordinary video, and (H, W) for grey video of more than 8 bits."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()
        self.matrices: dict[int, np.ndarray] = {}  # By angle. A frame whose side data were read is slow to be freed.

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if frame.rotation not in self.matrices:
            self.matrices[frame.rotation] = display_matrix(frame)
        return as_shown(self.pixels(frame), self.matrices[frame.rotation])

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        channels = frame.format.components
        if len(channels) <= 2 and channels[0].bits > 8:
            return self.to_array(frame, "grayf32le" if frame.format.name.startswith("grayf") else "gray16le")
        if channels[0].bits > 12:  # Raw counts are sometimes saved in a colour format.
            deep = self.to_array(frame, "rgb48le" if frame.format.is_rgb else "yuv444p16le")
            first, second, third = deep.transpose(2, 0, 1)
            if (second == third).all() and (second == (first if frame.format.is_rgb else 1 << 15)).all():
                return first
        return self.to_array(frame, "rgb24")

    def to_array(self, frame: av.VideoFrame, layout: str) -> np.ndarray:
        return self.reformatter.reformat(frame, format=layout, threads=1).to_ndarray(channel_last=True)
