"""Writes H.264 that plays in a browser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.engines import available_cores

COLOUR_TAGS = {"colorspace": "smpte170m", "color_range": "tv", "color_primaries": "bt709", "color_trc": "iec61966-2-1"}
"""The frames are sRGB, and are converted by BT.601's matrix. Without tags, a browser assumes BT.709's for HD video."""


@contextmanager
def video_writer(
    path: Path, fps: float = 30, quick: bool = False, aspect: float = 1, **options: str
) -> Iterator[Callable[[Rgb], None]]:
    """Yields a function that takes a frame. What it was given is playable even if the caller then fails.

    A `quick` video is larger and has rougher colours, and is encoded while the caller goes on.
    `aspect` is a pixel's width over its height.
    """
    import av

    with av.open(str(path.absolute()), "w", options={"movflags": "+faststart"}) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "17", "preset": "veryfast"} | COLOUR_TAGS | options)
        assert isinstance(stream, av.VideoStream)
        if aspect != 1:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect).limit_denominator(1000)
        if quick:
            # A constant quantiser spares the encoder its search of each frame beforehand, a third of its time.
            stream.codec_context.options = COLOUR_TAGS | {"qp": "23", "preset": "ultrafast"} | options
            stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", min(available_cores(), 2)

        def write(frame: Rgb) -> None:
            if len(frame) % 2 or frame.shape[1] % 2:  # 4:2:0 needs even sides.
                frame = np.pad(frame, ((0, len(frame) % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
            if not stream.codec_context.is_open:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            if quick:
                frame = cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420)
            pixels = np.ascontiguousarray(frame)
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(pixels, "yuv420p" if quick else "rgb24")))

        try:
            yield write
        finally:
            if stream.codec_context.is_open:
                container.mux(stream.encode())
