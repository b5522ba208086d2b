"""Brings deep grey frames, such as a thermal camera's raw counts, to 8 bits without losing their contrast."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from yolomg.core.arrays import Rgb

FIRST_FRAMES = 8
"""The mapping is fixed from these. One that followed each frame would make the whole picture flicker into the map."""
PERCENTILES = (0.5, 99.5)
"""Of the pixels, so that dead ones and the sun do not flatten the scene."""
SHOULDER = 24
"""Grey levels kept at either end for what is colder or hotter than that."""
LEAST_SPAN_IN_NOISE = 48
LEAST_SPAN_IN_COUNTS = 128
"""These two keep an empty sky's noise from being stretched over the whole range, and leave it room to drift."""

Tone = list[float]
"""The two values that become the grey levels `SHOULDER` and 255 - `SHOULDER`."""


def is_deep(frame: np.ndarray) -> bool:
    return frame.dtype != np.uint8


def without_filler(values: np.ndarray) -> np.ndarray:
    """Borders, dead rows and "no data" hold one value far from the scene's, in more pixels than percentiles omit."""
    least, most = values.min(), values.max()
    inner = values[(least < values) & (values < most)]
    if 2 * len(inner) < len(values):
        return values
    low, high = np.percentile(inner, PERCENTILES)
    is_far = (values < low - 2 * (high - low)) | (values > high + 2 * (high - low))
    is_common = np.isin(values, [v for v in (least, most) if 100 * (values == v).mean() >= PERCENTILES[0]])
    return values[~(is_far & is_common)] if high > low else values


def measure_tone(frames: Iterable[np.ndarray]) -> Tone:
    """From the first of these (H, W) frames. Blank ones, as a closed shutter gives, count only if all are."""
    first = [np.ma.masked_invalid(frame.astype(np.float32)) for frame in islice(frames, FIRST_FRAMES)]
    first = [frame for frame in first if frame.count() and frame.min() < frame.max()] or first
    values = np.concatenate([frame.compressed() for frame in first])
    steps = np.concatenate([np.abs(np.ma.diff(frame[::4]).compressed()) for frame in first])
    if not len(steps):
        return [0.0, 1.0]
    low, high = np.percentile(without_filler(values), PERCENTILES).tolist()
    are_counts = (values == values.round()).all()
    span = max(high - low, LEAST_SPAN_IN_NOISE * float(np.median(steps)), LEAST_SPAN_IN_COUNTS * int(are_counts))
    span = span or float(np.ptp(values)) or 1.0
    return [(low + high - span) / 2, (low + high + span) / 2]


def grey_levels(values: np.ndarray, tone: Tone) -> np.ndarray:
    """Linear between the tone's two values. Beyond them it bends towards black and white, and so never clips."""
    (low, high), top = tone, 255 - SHOULDER
    level = np.nan_to_num(SHOULDER + (values.astype(np.float32) - low) * ((top - SHOULDER) / (high - low)))
    straight = level.clip(SHOULDER, top)
    beyond = level - straight
    return (straight + SHOULDER * (beyond / (SHOULDER + np.abs(beyond)))).round().astype(np.uint8)


def to_rgb(frame: np.ndarray, tone: Tone | None) -> Rgb:
    """Takes (H, W, 3) uint8, or (H, W) of any depth. Without a tone, a deep frame keeps its upper 8 of 16 bits."""
    if frame.ndim == 3:
        return frame
    if is_deep(frame):
        frame = grey_levels(frame, tone) if tone else (frame // 256).astype(np.uint8)
    return np.dstack([frame] * 3)
