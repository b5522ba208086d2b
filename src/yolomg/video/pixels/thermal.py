"""Maps grey frames of more than 8 bits, such as a thermal camera's raw counts, to 8 bits without losing contrast."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from yolomg.core.arrays import Rgb

FIRST_FRAMES = 8
"""The tone is measured on this many frames. One that followed each frame would flicker into the motion map."""
PERCENTILES = (0.5, 99.5)
"""The tone spans these percentiles of the pixels, so that dead pixels and the sun do not flatten the scene."""
SHOULDER = 24
"""This many grey levels are kept at either end for what is colder or hotter than the tone's range."""
LEAST_SPAN_IN_NOISE = 48
LEAST_SPAN_IN_COUNTS = 128
"""A tone spans at least this multiple of the noise and, for a sensor's counts, at least this many of them.

That keeps an empty sky's noise from filling the whole range, and leaves it room to drift.
"""

Tone = list[float]
"""A tone holds the two raw values that become the grey levels `SHOULDER` and 255 - `SHOULDER`."""


def is_deep(frame: np.ndarray) -> bool:
    """Tells whether a frame has more than 8 bits."""
    return frame.dtype != np.uint8


def without_filler(values: np.ndarray) -> np.ndarray:
    """Drops the value that fills borders, dead rows and "no data".

    It lies far from the scene's values, and is in more pixels than the percentiles omit.
    """
    least, most = values.min(), values.max()
    inner = values[(least < values) & (values < most)]
    if 2 * len(inner) < len(values):
        return values
    low, high = np.percentile(inner, PERCENTILES)
    is_far = (values < low - 2 * (high - low)) | (values > high + 2 * (high - low))
    is_common = np.isin(values, [v for v in (least, most) if 100 * (values == v).mean() >= PERCENTILES[0]])
    return values[~(is_far & is_common)] if high > low else values


def measure_tone(frames: Iterable[np.ndarray]) -> Tone:
    """Measures the tone of the first (H, W) frames. Blank ones, as from a closed shutter, count only if all are."""
    first = [np.ma.masked_invalid(frame.astype(np.float32)) for frame in islice(frames, FIRST_FRAMES)]
    first = [frame for frame in first if frame.count() and frame.min() < frame.max()] or first
    values = np.concatenate([frame.compressed() for frame in first])
    steps = np.concatenate([np.abs(np.ma.diff(frame[::4]).compressed()) for frame in first])
    if not len(steps):
        return [0.0, 1.0]
    low, high = np.percentile(without_filler(values), PERCENTILES).tolist()
    are_counts = (values == values.round()).all()
    noise = float(np.median(steps))
    span = max(high - low, LEAST_SPAN_IN_NOISE * noise, LEAST_SPAN_IN_COUNTS if are_counts else 0)
    span = span or float(np.ptp(values)) or 1.0
    return [(low + high - span) / 2, (low + high + span) / 2]


def grey_levels(values: np.ndarray, tone: Tone) -> np.ndarray:
    """Maps raw values to grey, linearly within the tone.

    Beyond it they bend towards black and white, and never clip.
    """
    (low, high), top = tone, 255 - SHOULDER
    level = np.nan_to_num(SHOULDER + (values.astype(np.float32) - low) * ((top - SHOULDER) / (high - low)))
    straight = level.clip(SHOULDER, top)
    beyond = level - straight
    return (straight + SHOULDER * (beyond / (SHOULDER + np.abs(beyond)))).round().astype(np.uint8)


def to_rgb(frame: np.ndarray, tone: Tone | None) -> Rgb:
    """Converts (H, W) of any depth to RGB, and passes RGB on. Without a tone, 16 bits are cut to their upper 8."""
    if frame.ndim == 3:
        return frame
    if is_deep(frame):
        frame = grey_levels(frame, tone) if tone else (frame // 256).astype(np.uint8)
    return np.dstack([frame] * 3)
