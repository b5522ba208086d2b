"""Tests labels against three-frame maps, which peak where a moving target is and are symmetric around it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Cache, Clip
from yolomg.core.arrays import Boxes, Gray, Region, evenly_spaced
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


def tracks_around(labels: Labels, frames: np.ndarray, boxes: Boxes) -> Boxes:
    """Returns the (N, offsets, 4) boxes of N targets at `OFFSETS` from their frames, with NaN where there is none.

    It follows the nearest box from frame to frame.
    """
    numbers, targets, tracks = labels.frame[labels.class_id >= 0], labels.targets(), {0: boxes}
    for offset in (1, 2, -1, -2):
        starts, stops = (numbers.searchsorted(frames + offset + later)[:, None] for later in (0, 1))
        rows = np.minimum(starts + np.arange((stops - starts).max(initial=1)), stops - 1)  # The last is repeated.
        gaps = np.abs(centres(targets[rows]) - centres(tracks[offset - int(np.sign(offset))])[:, None]).sum(2)
        tracks[offset] = np.where(stops > starts, targets[rows[np.arange(len(rows)), gaps.argmin(1)]], np.nan)
    return np.stack([tracks[offset] for offset in sorted(tracks)], 1)


def are_fast(tracks: Boxes) -> np.ndarray:
    """Says for each of the tracks whether it moves fast and steadily enough for its timing to show."""
    steps = np.diff(centres(tracks), axis=1)
    velocity = steps.mean(1)
    speed, swerve = np.linalg.norm(velocity, axis=1), np.linalg.norm(steps - velocity[:, None], axis=2).max(1)
    along = (np.abs(velocity) * sides(tracks[:, 2])).sum(1) / np.maximum(speed, 1e-9)
    return np.asarray((speed >= np.maximum(MIN_SPEED, MIN_SPEED_IN_SIDES * along)) & (swerve < speed))


def frames_to_test(labels: Labels, stride: int, step: int) -> list[int]:
    """Chooses frames with a fast target, and some with any. It avoids the ends, whose one-sided maps lag."""
    frames = np.unique(labels.frame[labels.class_id >= 0])
    frames = frames[(frames % stride == 0) & (frames >= step) & (frames < len(labels.labelled) - step)]
    tried = evenly_spaced(frames, 6 * MOST_FRAMES)
    first_boxes = labels.targets()[labels.frame[labels.class_id >= 0].searchsorted(tried)]
    fast = tried[are_fast(tracks_around(labels, tried, first_boxes))]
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
        boxes = labels.of(frame)[0][:MOST_TARGETS]
        tracks = tracks_around(labels, np.full(len(boxes), frame), boxes)
        for box, track, is_fast in zip(boxes, tracks, are_fast(tracks), strict=True):
            straight.append(motion_under(box[None], read, size)[0])
            swapped.append(motion_under(box[None, [1, 0, 3, 2]], read, size)[0])
            if is_fast:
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
