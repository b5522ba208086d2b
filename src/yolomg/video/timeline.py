"""What probing a video finds out, and the limits on it."""

from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolomg.core.errors import InputError

DEFAULT_FPS = 30.0
MIN_SIDE = 16
MAX_SIDE = 8192


@dataclass(frozen=True)
class Timeline:
    frames: int
    width: int
    height: int
    fps: float = DEFAULT_FPS
    seekable: bool = True
    """False if the timestamps do not identify frames, so that they must be counted from the start."""
    timestamps: list[int] = field(default_factory=list)
    """Of each frame of a seekable file, in playback order."""
    keyframes: list[int] = field(default_factory=list)
    """Numbers of the frames at which decoding can start."""
    reading: dict[str, Any] = field(default_factory=dict)
    """What plain decoding would get wrong: `mirrored`, a thermal `tone`, or a clock that `restarts`."""
    shuffled: bool = False
    """The pictures of a folder do not look as if they follow one another."""

    def keyframe_before(self, number: int) -> int:
        position = bisect_right(self.keyframes, number)
        return self.keyframes[position - 1] if position else 0


def is_within_limits(height: int, width: int) -> bool:
    return min(width, height) >= MIN_SIDE and max(width, height) <= MAX_SIDE


def check_size(path: Path, width: int, height: int) -> None:
    if not is_within_limits(height, width):
        raise InputError(
            f"{path}: frames of {width}×{height} are outside the limits of {MIN_SIDE} to {MAX_SIDE} px a side."
        )
