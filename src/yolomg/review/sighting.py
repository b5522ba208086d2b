"""Runs the product's maps, first stage and linker outwards from one frame, around one target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres
from yolomg.core.detections import Found, joined, suppress
from yolomg.core.errors import InputError
from yolomg.core.resampling import stretch_of
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.video_detector import first_stage
from yolomg.motion.pairs import Pair, Pairing, Scaling, Stopwatch, with_maps, with_square_pixels
from yolomg.prediction.detector import Detector
from yolomg.results.review_labels import on_one_target
from yolomg.results.verdicts import Footage
from yolomg.tracking.linker import Linker
from yolomg.tracking.track import as_xy
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot
from yolomg.video.source import Recording, frames_at

BACKWARD_PIXELS = 80_000_000
"""A video is played backwards by decoding stretches of about this many pixels and reversing each."""


class Sighting(NamedTuple):
    """A followed target in one frame, with its box in the video's pixels."""

    frame: int
    box: np.ndarray
    score: float
    """The first stage's confidence, or 0 where the linker only expects the target."""


@lru_cache(maxsize=2)
def detector_for(weights: str) -> Detector:
    """Loads the weights that made the results, or the shipped ones if those are gone, or cannot run on tiles here."""
    try:
        detector = Detector.load(weights, "cpu")
    except (InputError, OSError):
        return Detector.load(device="cpu")
    return Detector.load(device="cpu") if detector.frame_detector.size else detector


def frames_in_order(recording: Recording, numbers: range, pixels: int) -> Iterator[tuple[int, Rgb]]:
    """Yields the whole frames among `numbers`, which may run backwards. Each frame has so many `pixels`."""
    if numbers.step > 0:
        yield from frames_at(recording, numbers)
        return
    count = max(BACKWARD_PIXELS // pixels, 1)
    for start in range(0, len(numbers), count):
        yield from reversed(list(frames_at(recording, numbers[start : start + count][::-1])))


@dataclass(frozen=True)
class Spotter:
    """Searches one video for a target, with its frames resized by `scale`, as `predict --scale` does."""

    recording: Recording
    footage: Footage
    detector: Detector
    scale: float

    @cached_property
    def network(self) -> FrameDetector:
        return first_stage(self.detector.weights)[0]

    @cached_property
    def threshold(self) -> float:
        """The confidence above which the first stage is usually right."""
        return first_stage(self.detector.weights)[1]

    @property
    def zoom(self) -> np.ndarray:
        """The four factors that take a box from the video's pixels to the network's."""
        return self.scale * np.array(stretch_of(self.footage.aspect) * 2)

    def pairs(self, numbers: range) -> Iterator[tuple[int, Pair]]:
        """Yields each of these frames with its map. Going backwards, the pairs are those of the reversed video."""
        footage, way, reach = self.footage, numbers.step, max(map(abs, self.detector.recipe.needed))
        first, last = np.clip([numbers[0] - way * reach, numbers[-1] + way * reach], 0, footage.frames - 1).tolist()
        read = range(first, last + way, way)

        def shots() -> Iterator[Shot]:
            for number, frame in frames_in_order(self.recording, read, footage.size[0] * footage.size[1]):
                place = read.index(number)
                frame_times = [FrameTime(place, place / footage.fps)] if number in numbers else []
                yield Shot(place, picture_of(frame, {"aspect": footage.aspect}), frame_times)

        for pair in with_maps(
            shots(), Pairing(self.detector.recipe, Scaling(self.scale), Stopwatch(), self.recording.path)
        ):
            yield read[pair.number], with_square_pixels(pair)._replace(number=pair.place, repeats=0)

    def around(self, pair: Pair, centre: np.ndarray) -> Found:
        """Returns what the first stage finds in a tile around a point. Both are in the network's pixels."""
        found, _ = self.network.in_tiles(pair.seen, pair.motion, centre[None], self.network.tile_side)
        found = suppress(found, pair.frame.shape[1], pair.frame.shape[0])
        return found.replace(class_id=np.zeros_like(found.class_id))

    def candidates(self, frame: int, point: np.ndarray) -> list[Sighting]:
        """Returns what the first stage finds around a point of one frame, with the most confident first."""
        for _, pair in self.pairs(range(frame, frame + 1)):
            found = self.around(pair, point * self.zoom[:2])
            scores = found.confidence.tolist()
            return [Sighting(frame, box / self.zoom, score) for box, score in zip(found.xyxy, scores, strict=True)]
        raise InputError(f"Frame {frame} is damaged. Choose another.")

    def sightings(self, start: Sighting, numbers: range) -> Iterator[Sighting]:
        """Yields the target in each of `numbers` after the first, which is that of `start`, until its track ends.

        The linker's threshold is the target's own confidence, since a missed drone is usually a faint one. So
        faint a sighting is no proof of the same target after a cut, and a cut always ends the track.
        """
        linker = Linker(self.detector.recipe.step, min(start.score, self.threshold))
        pairs = self.pairs(numbers)
        _, pair = next(pairs)
        box = (start.box * self.zoom).astype(np.float32)
        own, around = (
            Found(box[None], np.full(1, start.score, np.float32), np.zeros(1, np.int32)),
            self.around(pair, centres(box)),
        )
        linker.move_on(pair)
        # Its neighbours get tracks too, or else it could take one of them for its own next sighting.
        linker.link(joined([own, around.take(~on_one_target(around.xyxy, box))]), pair)
        track = min(linker.tracks, key=lambda track: math.dist(as_xy(track.now.centre), centres(box)))
        place, latest = pair.number, start
        for frame, pair in pairs:
            if pair.number != place:
                place = pair.number
                linker.move_on(pair)
                if track not in linker.tracks:
                    return
                linker.link(self.around(pair, as_xy(track.now.centre)), pair)
                if linker.follows_a_cut:
                    return
                latest = Sighting(frame, np.array(track.now.box) / self.zoom, track.now.score)
            yield latest._replace(frame=frame)
