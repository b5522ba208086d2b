"""Finds videos and frames on disk, whatever the letter case, and without hidden files."""

import glob
import os
import re
import unicodedata
from pathlib import Path

from natsort import natsorted, ns

from yolomg.core.errors import InputError

VIDEO_SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv"}
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


def normalised(name: str) -> str:
    """macOS writes accents as separate characters, and editors do not."""
    return unicodedata.normalize("NFC", name.strip())


def matches(root: Path, pattern: str) -> list[str]:
    """Paths relative to `root`, in natural order."""
    any_case = re.sub(r"\[.+?\]|([a-zA-Z])", lambda m: f"[{m[1].lower()}{m[1].upper()}]" if m[1] else m[0], pattern)
    # A folder that may be entered but not listed can be reached only by its exact name.
    found = glob.glob(any_case, root_dir=root, recursive=True) or glob.glob(pattern, root_dir=root, recursive=True)
    return natsorted(set(found))


def frame_files(folder: Path) -> list[Path]:
    """Sorted by the numbers in their names, so that 10 comes after 9."""
    names = [n for n in os.listdir(folder) if n[0] != "." and os.path.splitext(n)[1].lower() in PICTURE_SUFFIXES]
    ordered = natsorted(sorted(names), key=lambda name: os.path.splitext(name)[0], alg=ns.IGNORECASE)
    return [folder / name for name in ordered]


def is_video(path: Path) -> bool:
    return bool(frame_files(path)) if path.is_dir() else path.suffix.lower() in VIDEO_SUFFIXES


def video_name(path: Path) -> str:
    name = normalised(path.name if path.is_dir() else path.stem)
    if not name or name.startswith("."):
        raise InputError(f"{path}: a video's name cannot be blank or start with a dot. Rename it.")
    return name
