"""Tests labels against three-frame maps, which peak where a moving target is and are symmetric around it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Cache, Clip
from yolomg.core.arrays import Boxes, Gray, Region
from yolomg.core.boxes import centres, sides
from yolomg.core.errors import listing
from yolomg.core.labels import Labels
from yolomg.motion.recipe import MotionRecipe

OFFSETS = np.arange(-2, 3)
MOST_FRAMES = 24
MOST_TARGETS = 4
"""At most this many targets of a frame are tested."""
FEWEST_FRAMES = 5
MIN_SPEED = 2.0
"""A target must move this many pixels a frame, or its boxes in neighbouring frames are too alike to tell apart."""
MIN_SPEED_IN_SIDES = 0.12
"""A target must also move this fraction of its box's side a frame.

A loose box may sit off centre by about half of that, which must not look like a lag.
"""
MIN_GAIN = 0.04
"""Another frame's boxes fit better only if their mean share of the motion is higher by at least this much."""
MAJORITY = 0.55
MIN_LEVEL = 3
SWAP_RATIO = 3

MapReader = Callable[[Region], Gray]


class OffsetVerdict(NamedTuple):
    offset: int | None
    """Frame i's motion sits under the boxes of frame i + offset. The offset is None if the frames do not tell."""
    swapped: bool

    @property
    def finding(self) -> str | None:
        if self.swapped:
            return "the motion sits better under the boxes with x and y swapped. Check labels.format."
        if self.offset:
            return (
                f"the motion of frame i sits better under the boxes of frame i{self.offset:+d}, so the labels seem "
                f"off by {abs(self.offset)} frame(s). "
                f"Correct labels.first_frame, or add {-self.offset:+d} to labels.shift."
            )
        return None


def track_around(labels: Labels, frame: int, box: np.ndarray) -> Boxes | None:
    """Returns a target's box at each of `OFFSETS`, following the nearest from frame to frame."""
    track: dict[int, np.ndarray] = {0: box}
    for offset in (1, 2, -1, -2):
        boxes, last = labels.of(frame + offset)[0], track[offset - int(np.sign(offset))]
        if not len(boxes):
            return None
        track[offset] = boxes[np.abs(centres(boxes) - centres(last)).sum(1).argmin()]
    return np.array([track[offset] for offset in sorted(track)])


def is_fast(track: Boxes) -> bool:
    """Says whether a target moves fast and steadily enough for its timing to show."""
    steps = np.diff(centres(track), axis=0)
    speed = np.linalg.norm(steps.mean(0))
    along = np.abs(steps.mean(0)) @ sides(track[2]) / max(speed, 1e-9)
    return bool(
        speed >= max(MIN_SPEED, MIN_SPEED_IN_SIDES * along)
        and np.linalg.norm(steps - steps.mean(0), axis=1).max() < speed
    )


def evenly_spaced(frames: np.ndarray, most: int) -> np.ndarray:
    return frames[np.unique(np.linspace(0, len(frames) - 1, min(most, len(frames))).astype(int))]


def frames_to_test(labels: Labels, stride: int, step: int) -> list[int]:
    """Chooses frames with a fast target, and some with any. It avoids the ends, whose one-sided maps lag."""
    frames = np.unique(labels.frame[labels.class_id >= 0])
    frames = frames[(frames % stride == 0) & (frames >= step) & (frames < len(labels.labelled) - step)]
    tracks = ((i, track_around(labels, i, labels.of(i)[0][0])) for i in evenly_spaced(frames, 6 * MOST_FRAMES))
    fast = np.array([i for i, track in tracks if track is not None and is_fast(track)], int)
    return sorted({*evenly_spaced(fast, MOST_FRAMES).tolist(), *evenly_spaced(frames, MOST_FRAMES // 2).tolist()})


def motion_under(boxes: Boxes, read: MapReader, size: np.ndarray) -> np.ndarray:
    """Returns the map's mean under a bell of the usual width on each box. The map is 0 outside the frame."""
    side = np.median(sides(boxes), 0)
    low = np.clip(centres(boxes).min(0) - side, 0, size).astype(int)
    high = np.clip(centres(boxes).max(0) + side + 1, 0, size).astype(int)
    if (high <= low).any():
        return np.zeros(len(boxes))
    motion = read((int(low[0]), int(low[1]), int(high[0]), int(high[1])))
    across, down = (
        np.exp(-0.5 * ((np.arange(low[a], high[a]) + 0.5 - centres(boxes)[:, a, None]) / (side[a] / 4)) ** 2)
        for a in (0, 1)
    )
    return np.einsum("by,yx,bx->b", down, motion, across) / (2 * np.pi * side.prod() / 16)


def best_offset(profiles: list[np.ndarray]) -> int | None:
    """Returns the offset that the frames agree on, given each one's share of motion at each of `OFFSETS`."""
    if len(profiles) < FEWEST_FRAMES:
        return None
    mean = np.mean(profiles, 0)
    best = int(OFFSETS[mean.argmax()])
    # Most must agree as well, since something that crosses the target's path lifts a few frames a lot.
    agreed = (OFFSETS[np.argmax(profiles, 1)] == best).mean() > MAJORITY
    return best if best == 0 or (agreed and mean.max() - mean[OFFSETS == 0][0] >= MIN_GAIN) else None


def judge_labels(labels: Labels, maps: Iterable[tuple[int, MapReader]], width: int, height: int) -> OffsetVerdict:
    size, profiles, straight, swapped = np.array([width, height]), [], [], []
    for frame, read in maps:
        for box in labels.of(frame)[0][:MOST_TARGETS]:
            straight.append(motion_under(box[None], read, size)[0])
            swapped.append(motion_under(box[None, [1, 0, 3, 2]], read, size)[0])
            if (track := track_around(labels, frame, box)) is not None and is_fast(track):
                under = motion_under(track, read, size)
                if under.max() >= MIN_LEVEL:
                    profiles.append(under / under.max())
    wins = (np.array(swapped) > SWAP_RATIO * np.array(straight)) & (np.array(swapped) >= MIN_LEVEL / 2)
    return OffsetVerdict(best_offset(profiles), bool(len(wins) >= FEWEST_FRAMES and wins.mean() > 0.5))


def judge_clip(clip: Clip, labels: Labels, step: int) -> OffsetVerdict:
    frames = frames_to_test(labels, clip.stride, step)
    return judge_labels(labels, ((frame, partial(clip.motion, frame)) for frame in frames), clip.width, clip.height)


def timing_warnings(verdicts: dict[str, OffsetVerdict]) -> list[str]:
    """Returns one line for each kind of fault, with the videos that show it."""
    videos: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if verdict.finding:
            videos.setdefault(verdict.finding, []).append(name)
    return [f"WARNING: in {listing(names)}, {finding}" for finding, names in videos.items()]


def label_warnings(cache: Cache, clips: Sequence[Clip]) -> list[str]:
    """Tests these clips' labels against their cached maps, and returns the warnings for a training run."""
    if not (recipe := MotionRecipe(**cache.recipe.settings)).is_centred:
        cause = "Two-frame maps lag" if recipe.is_plain else "These maps are of another cue"
        return [f"{cause}, so the labels were not tested against them. `yolomg check DATASET` tests them."]
    return timing_warnings({clip.name: judge_clip(clip, clip.labels, recipe.step) for clip in clips})
