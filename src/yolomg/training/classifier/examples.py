"""Examples from the first stage's own tracks in a cache. The labels say what each track follows."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Boxes
from yolomg.core.boxes import centres, sides
from yolomg.core.detections import BIRD, DRONE, NOTHING, UNJUDGED
from yolomg.core.resampling import stretch_of
from yolomg.evaluation.detect import stored_pairs
from yolomg.inference.frame_detector import FrameDetector
from yolomg.motion.pairs import with_square_pixels
from yolomg.tracking.chips import CHIPS, Reel, Window
from yolomg.tracking.linker import Linker
from yolomg.tracking.track import Track

NEAR_PX = 6
CLEAR_SIZES = 1.5
"""A track that lies farther than this from every label follows nothing. One nearer may follow a part."""
SLOWER = 1.5
"""Chips are also taken this much farther apart, as they are from a slower camera."""
STRETCH_SECONDS = 4


class Example(NamedTuple):
    window: Window
    verdict: int
    track: str
    """Names where it comes from. The examples of one track are much alike."""
    level: float = 1
    """The first stage's usual confidence in that track."""


def nearest(boxes: Boxes, point: np.ndarray) -> float:
    """The distance to the nearest box's centre, in its longer sides."""
    distances = np.hypot(*(centres(boxes) - point).T) / np.maximum(sides(boxes).max(1), 2 * NEAR_PX)
    return float(distances.min(initial=np.inf))


def verdict_of(clip: Clip, frame: int, point: np.ndarray, unlabelled: int) -> int:
    labels = clip.labels
    if not labels.labelled[frame]:
        return UNJUDGED
    drone, bird = (nearest(boxes, point) for boxes in (labels.of(frame)[0], labels.ignored(frame)))
    if min(drone, bird) <= 0.5:
        return DRONE if drone <= bird else BIRD
    return unlabelled if min(drone, bird, nearest(labels.excused(frame), point)) > CLEAR_SIZES else UNJUDGED


def stretches(clip: Clip, share: float) -> list[range]:
    """About that share of the stored frames that have labels, in runs that are long enough to make tracks."""
    length, labelled = (
        clip.stride * max(round(STRETCH_SECONDS * clip.record["fps"] / clip.stride), CHIPS),
        clip.labelled(),
    )
    if share >= 1 or not len(labelled):
        return [range(labelled[0], labelled[-1] + 1, clip.stride)] if len(labelled) else []
    starts = np.unique(labelled // length) * length
    count = max(round(share * len(starts)), 1)
    chosen = starts[((np.arange(count) + 0.5) * len(starts) / count).astype(int)].tolist()
    return [range(start, min(start + length, len(clip)), clip.stride) for start in chosen]


class Harvester(NamedTuple):
    detector: FrameDetector
    threshold: float
    step: int
    chip_seconds: float

    def examples(self, clip: Clip, frames: Sequence[int], unlabelled: int = NOTHING) -> Iterator[Example]:
        """A window counts if all of its labelled chips agree. `unlabelled` is the verdict far from every label."""
        linker, names = Linker(self.step, self.threshold), dict[Track, str]()
        reels = defaultdict[Track, list[Reel]](lambda: [Reel(self.chip_seconds * slower) for slower in (1, SLOWER)])
        verdicts = defaultdict[Track, deque[tuple[float, int]]](deque)
        place, stretch = -1, np.array(stretch_of(clip.aspect))
        for pair in stored_pairs([(clip, frame) for frame in frames if clip.holds(frame)]):
            if pair.place == place:
                continue
            number, place = pair.number, pair.place
            pair = with_square_pixels(pair)._replace(number=place, repeats=0)
            linker.move_on(pair)
            for track in linker.link(self.detector(pair.frame, pair.motion), pair):
                name = names.setdefault(track, f"{clip.name}, frame {number}, {len(names)}")
                if track.now.score:
                    verdicts[track].append(
                        (pair.seconds, verdict_of(clip, number, track.now.centre / stretch, unlabelled))
                    )
                for reel in reels[track]:
                    if window := reel.add(track.now, pair.frame):
                        met = {verdict for at, verdict in verdicts[track] if at >= reel.steps[0].seconds} - {UNJUDGED}
                        if len(met) == 1:
                            yield Example(window, met.pop(), name, track.level)
                if track.has_ended:
                    del reels[track]
