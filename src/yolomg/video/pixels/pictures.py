"""A frame as every source gives it, and how plain arrays become one."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.video.pixels.palettes import in_grey
from yolomg.video.pixels.planes import Planes
from yolomg.video.pixels.thermal import FIRST_FRAMES, is_deep, measure_tone, to_rgb

Reading = dict[str, Any]
"""What is done to a video beyond plain decoding. Its first frames decide that. docs/cache-format.md has the keys."""


class Picture(NamedTuple):
    """Its pixels are converted only when they are asked for."""

    rgb: Callable[[], Rgb]
    for_cache: Callable[[], Rgb | Planes]
    """Planes, where JPEG can be made from them."""
    reading: Reading
    stamp: float | None = None
    """In seconds, on the source's own clock."""


def reading_of_pixels(first: list[np.ndarray]) -> Reading:
    """`first` is one frame, or `FIRST_FRAMES` deep ones. Each is (H, W, 3) uint8, or (H, W) of any type."""
    if is_deep(first[0]):
        return {"tone": measure_tone(frame for frame in first if frame.ndim == 2 and is_deep(frame))}
    return {}


def as_read(pixels: np.ndarray, reading: Reading) -> Rgb:
    rgb = to_rgb(pixels, reading.get("tone"))
    return in_grey(rgb, reading["palette"]) if "palette" in reading else rgb


def picture_of(pixels: np.ndarray, reading: Reading, stamp: float | None = None) -> Picture:
    rgb = as_read(pixels, reading)
    return Picture(lambda: rgb, lambda: rgb, reading, stamp)


class ArrayReader:
    """Makes pictures of one video's arrays as they are pushed. Deep ones are held until they have fixed the tone."""

    def __init__(self) -> None:
        self.first: list[tuple[np.ndarray, float | None]] = []
        self.reading: Reading | None = None

    def push(self, pixels: np.ndarray, stamp: float | None = None) -> list[Picture]:
        if self.reading is not None:
            return [picture_of(pixels, self.reading, stamp)]
        self.first.append((pixels, stamp))
        return [] if is_deep(self.first[0][0]) and len(self.first) < FIRST_FRAMES else self.finish()

    def finish(self) -> list[Picture]:
        """The frames that are still held."""
        first, self.first = self.first, []
        if not first:
            return []
        self.reading = reading_of_pixels([pixels for pixels, _ in first])
        return [picture_of(pixels, self.reading, stamp) for pixels, stamp in first]


def pictures_of(frames: Iterable[np.ndarray]) -> Iterator[Picture]:
    reader = ArrayReader()
    for frame in frames:
        yield from reader.push(frame)
    yield from reader.finish()
