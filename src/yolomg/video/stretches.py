"""Runs of frame numbers, such as those that were lost or are repeats, and the places of frames among repeats."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from yolomg.core.errors import listing

Stretches = list[list[int]]
"""Each is [start, stop), in ascending order."""


def extend(stretches: Stretches, number: int) -> None:
    if stretches and stretches[-1][1] == number:
        stretches[-1][1] += 1
    else:
        stretches.append([number, number + 1])


def mask_of(stretches: Stretches, frames: int) -> np.ndarray:
    mask = np.zeros(frames, bool)
    for start, stop in stretches:
        mask[start:stop] = True
    return mask


def in_words(stretches: Stretches) -> str:
    return listing([f"{start:,} to {stop - 1:,}" if stop > start + 1 else f"{start:,}" for start, stop in stretches])


class Places:
    """Says which picture stands at each place of a cached video, from the `lost` and `repeats` of its reading."""

    def __init__(self, reading: Mapping[str, Any], frames: int, step: int) -> None:
        self.is_lost = mask_of(reading.get("lost", []), frames)
        numbers = np.arange(frames, dtype=np.int32)
        originals = np.maximum.accumulate(numbers * ~mask_of(reading.get("repeats", []), frames))
        has_a_place = numbers - originals < step
        self.of_frame = (np.cumsum(has_a_place, dtype=np.int32) - 1)[originals]
        """A repeat has its original's."""
        self.shown = originals[has_a_place]
        """At each place, the frame whose picture is there."""

    def grouped(self, numbers: Iterable[int]) -> dict[int, list[int]]:
        """These frames by their places, without the lost ones."""
        groups = defaultdict(list)
        for number in sorted(numbers):
            if not self.is_lost[number]:
                groups[int(self.of_frame[number])].append(number)
        return dict(groups)

    def needed_for(self, places: Iterable[int], offsets: Sequence[int]) -> dict[int, list[int]]:
        """The frames from which the maps of these places are made, in order, each with the places that it fills."""
        needed = defaultdict(list)
        for place in sorted({place + offset for place in places for offset in offsets}):
            if 0 <= place < len(self.shown) and not self.is_lost[self.shown[place]]:
                needed[int(self.shown[place])].append(place)
        return dict(needed)
