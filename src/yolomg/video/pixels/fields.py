"""Interlaced video, whose even and odd rows were filmed half a frame apart, so that whatever moves is combed."""

import av
import cv2
import numpy as np

FIELDS = ("top", "bottom")
COMB_RATIO, LEAST_COMB = 1.25, 1.0
"""In a combed picture a row differs more from the next than from the one after: by this ratio, and in grey levels."""


def earlier_field(frame: av.VideoFrame) -> str:
    """Of a frame that is marked as interlaced. PyAV does not show the order, but FFmpeg's filters go by it."""
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base)
    graph.link_nodes(source, graph.add("separatefields"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return FIELDS[graph.vpull().planes[0].buffer_ptr != frame.planes[0].buffer_ptr]  # A field is a view of the frame.


def is_combed(pixels: np.ndarray) -> bool:
    """Recorders of analogue video often do not mark it."""
    columns = pixels[:, ::8].astype(np.float32)
    to_next, to_next_but_one = (np.abs(columns[gap:] - columns[:-gap]).mean() for gap in (1, 2))
    return bool(to_next > max(COMB_RATIO * to_next_but_one, to_next_but_one + LEAST_COMB))


def deinterlaced(pixels: np.ndarray, kept: str) -> np.ndarray:
    """Each pixel of the other field is held between those above and below it. What stands still keeps its detail."""
    first, result = FIELDS.index(kept), pixels.copy()
    other = result[1 - first :: 2]
    around = cv2.copyMakeBorder(pixels[first::2], first, 1, 0, 0, cv2.BORDER_REPLICATE)
    above, below = around[: len(other)], around[1 : len(other) + 1]
    np.clip(other, np.minimum(above, below), np.maximum(above, below), out=other)
    return result
