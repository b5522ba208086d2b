"""Turns thermal video in false colours back into the grey levels that the camera measured."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import KDTree

from yolomg.core.arrays import Rgb

BRIGHTENING = "brightening"
"""Stands for every palette that grows brighter with the heat, such as ironbow. Its brightness is the grey level."""
KNOWN = {
    "jet": cv2.COLORMAP_JET,
    "turbo": cv2.COLORMAP_TURBO,
    "rainbow": cv2.COLORMAP_RAINBOW,
    "hsv": cv2.COLORMAP_HSV,
    "inferno": cv2.COLORMAP_INFERNO,
    "magma": cv2.COLORMAP_MAGMA,
    "plasma": cv2.COLORMAP_PLASMA,
    "viridis": cv2.COLORMAP_VIRIDIS,
    "parula": cv2.COLORMAP_PARULA,
    "hot": cv2.COLORMAP_HOT,
}
RAINBOWS = ("jet", "turbo", "rainbow", "hsv")
"""These grow darker again, and need their table."""
SAMPLES_ACROSS = 80
LEAST_CHROMA, LEAST_COLOURFUL = 15, 0.5
"""So many of the pixels must have so much colour, since black and white are in many palettes."""
MOST_ERROR, FITTING = 6, 80
"""The distance from a palette within which this percentage of the colourful pixels must lie."""
LEAST_LEVELS, SPIKE_SHARE = 16, 0.04
"""A palette's use is a run of its levels. Only its ends may stand out, while each bar of a test card does."""
VIVID_CHROMA, LEAST_TURN = 30, np.pi / 3
"""A palette that is not known is vivid at all middling brightnesses, and turns through hues as no sky does."""
LUMA_WEIGHT = 2
"""Video keeps brightness more sharply than colour."""
BITS = 6


def to_ycrcb(rgb: np.ndarray) -> np.ndarray:
    """(N, 3), with the chroma around 0."""
    return cv2.cvtColor(rgb.reshape(1, -1, 3), cv2.COLOR_RGB2YCrCb)[0] - np.array([0.0, 128, 128])


@cache
def colours_of(palette: str) -> np.ndarray:
    """From cold to hot. OpenCV's rainbow begins with red."""
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], KNOWN[palette])[0, :, ::-1]
    return to_ycrcb(np.ascontiguousarray(colours[:: -1 if palette == "rainbow" else 1]))


def is_a_run(levels: np.ndarray) -> bool:
    shares = np.bincount(levels, minlength=256) / len(levels)
    near, around = (np.convolve(shares, np.ones(width), "same") for width in (5, 25))
    low, high = np.percentile(levels, (10, 90)).astype(int)
    is_spike = (near > SPIKE_SHARE) & (near > 0.7 * around)
    spikes = np.count_nonzero(np.diff(is_spike.astype(int), prepend=0) == 1)
    is_unbroken = (near[low : high + 1] > 0.001).mean() > 0.7 and np.count_nonzero(shares) >= LEAST_LEVELS
    return bool(is_unbroken and spikes < 3 and shares[3:-3].max() < 0.5)


def error_of(colours: np.ndarray, palette: str) -> float:
    distances, levels = KDTree(colours_of(palette)).query(colours)
    return float(np.percentile(distances, FITTING)) if is_a_run(levels) else np.inf


def brightens_through_hues(colours: np.ndarray) -> bool:
    """Whether the colour is a function of the brightness, and an unnatural one."""
    bands, chroma = colours[:, 0].astype(int) // 4, colours[:, 1] + 1j * colours[:, 2]
    counts = np.bincount(bands)
    usual = (np.bincount(bands, chroma.real) + 1j * np.bincount(bands, chroma.imag)) / np.maximum(counts, 1)
    middling = usual[12:50][counts[12:50] > len(colours) / 500]
    if len(middling) < LEAST_LEVELS or np.abs(middling).min() < VIVID_CHROMA:
        return False
    is_a_curve = np.percentile(np.abs(chroma - usual[bands]), FITTING) <= MOST_ERROR
    return bool(is_a_curve and np.ptp(np.unwrap(np.angle(middling))) >= LEAST_TURN and is_a_run(4 * bands))


def palette_of(frame: Rgb) -> str | None:
    spacing = max(frame.shape[1] // SAMPLES_ACROSS, 1)
    colours = to_ycrcb(np.ascontiguousarray(frame[::spacing, ::spacing]))
    is_colourful = np.hypot(colours[:, 1], colours[:, 2]) >= LEAST_CHROMA
    if is_colourful.mean() < LEAST_COLOURFUL:
        return None
    error, nearest = min((error_of(colours[is_colourful], palette), palette) for palette in KNOWN)
    if error <= MOST_ERROR:
        return nearest if nearest in RAINBOWS else BRIGHTENING
    return BRIGHTENING if brightens_through_hues(colours) else None


@cache
def levels_by_colour(palette: str) -> np.ndarray:
    """The nearest level for each colour of `BITS` bits a channel."""
    cells = np.indices((1 << BITS,) * 3, np.uint8).reshape(3, -1).T
    colours, weights = to_ycrcb(np.ascontiguousarray(cells << 8 - BITS | 1 << 7 - BITS)), (LUMA_WEIGHT, 1, 1)
    return KDTree(colours_of(palette) * weights).query(colours * weights)[1].astype(np.uint8)


def in_grey(frame: Rgb, palette: str) -> Rgb:
    if palette == BRIGHTENING:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    else:
        red, green, blue = (channel.astype(np.int32) for channel in cv2.split(frame >> 8 - BITS))
        grey = levels_by_colour(palette)[red << 2 * BITS | green << BITS | blue]
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
