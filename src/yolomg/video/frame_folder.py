"""A folder of numbered pictures, read as a video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from yolomg.core.arrays import Rgb
from yolomg.core.errors import InputError
from yolomg.video.discover import frame_files
from yolomg.video.timeline import Timeline, check_size


def read_picture(path: Path) -> Rgb:
    """With Pillow, which refuses a cut-off JPEG where OpenCV fills it with grey."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP")) as picture:
            check_size(path, *picture.size)
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith("I;16"):
                return np.dstack([(np.asarray(picture) >> 8).astype(np.uint8)] * 3)
            return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable picture ({error}). Replace it, then run again.") from None


def probe(folder: Path) -> Timeline:
    files = frame_files(folder)
    if not files:
        raise InputError(f"{folder}: holds no pictures.")
    height, width = read_picture(files[0]).shape[:2]
    return Timeline(len(files), width, height)


def read(folder: Path, numbers: Sequence[int]) -> Iterator[Rgb]:
    files = frame_files(folder)
    if numbers[-1] >= len(files):
        raise InputError(f"{folder}: pictures were removed while it was being read. Run again.")
    return (read_picture(files[number]) for number in numbers)
