"""Targets followed over time, with the camera's motion taken out. They are columns, so that a swarm costs little."""

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import NO_TRACK, Detections
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.camera import one_frame_on, project

MEMORY = 0.4
"""The weight of a track's past in its confidence."""
SIZE_MEMORY = 0.6
VELOCITY_GAIN = 0.3
LEVEL_GAIN = 0.1
DOUBTFUL = 0.85
"""A detection under this share of the threshold counts against its track, and one over it counts in favour."""
PROOF = 0.75
"""The evidence that proves a track: three frames of the best kind, or five at the threshold."""
MOST_EVIDENCE = 4
MOST_FOR_A_FRAME = 0.25
"""Of evidence, for or against."""
STILL_PX = 0.5
"""In a frame."""
FIRST_REACH_PX = 48
"""How far a target may go in a frame while its speed is not yet known."""
DRIFT_PX = 0.5
"""How much farther it may be for each frame in which it went unseen."""
BLINK_FRAMES = 3
PATIENCE_FRAMES = 30
HELD_PATIENCE_FRAMES = 90
"""How long a track may go unseen: a blink, or longer if it is proven, or longer still if it was standing still."""


class Tracks:
    """Each attribute has a row for each track. Places are centres, in the pixels of the current frame."""

    def __init__(self, found: Detections, confidence: np.ndarray, step: int) -> None:
        count = len(found.xyxy)
        self.class_id, self.size = found.class_id, sides(found.xyxy).astype(float)
        self.number = np.full(count, NO_TRACK)
        self.places = np.full((count, step, 2), np.nan)
        """In each of the last `step` frames, in that frame's pixels."""
        self.places[:, -1] = centres(found.xyxy)
        self.resting = self.places[:, -1].copy()
        """Where it is if it has stood still for `span` frames."""
        self.span = np.ones(count)
        self.velocity = np.zeros((count, 2))
        """In px a frame, against the background."""
        self.flown = np.zeros((count, 2))
        self.start = self.resting.copy()
        self.has_left_start = np.zeros(count, bool)
        """In the picture. Burnt-in text never does, though it flies against the background as the camera pans."""
        self.confidence = confidence.astype(float)
        """A running mean over the last few frames."""
        self.level = found.confidence.astype(float)
        """The confidence that its detections usually have."""
        self.evidence = np.zeros(count)
        self.sightings = np.ones(count, int)
        self.unseen = np.zeros(count, int)
        """Frames since it was last seen well, skipped ones included."""
        self.proven = np.zeros(count, bool)
        """Whether it has gathered enough evidence, and has flown."""
        self.held = np.zeros(count, bool)
        """Whether it was being held in place when it was last seen."""
        self.anchor = self.resting.copy()
        """Where it was last seen clearly or held, moved with the background since."""
        self.last_place = self.resting.copy()
        """In the frame that was linked last."""
        self.was_clear = np.zeros(count, bool)
        """Whether the network saw it clearly there."""
        self.template = np.full(count, None)
        """Its pixels from the last such frame, once it has faded."""
        self.undetected = np.zeros(count, int)
        """Frames since then."""
        self.since_look = np.zeros(count, int)
        """Frames since its last second look."""

    def __len__(self) -> int:
        return len(self.number)

    def keep(self, rows: np.ndarray | slice) -> None:
        vars(self).update({name: column[rows] for name, column in vars(self).items()})

    def extend(self, others: "Tracks") -> None:
        vars(self).update({name: np.concatenate([column, vars(others)[name]]) for name, column in vars(self).items()})

    @property
    def side(self) -> np.ndarray:
        return np.maximum(*self.size.T)

    @property
    def trusted(self) -> np.ndarray:
        """Proven, and not since doubted for long."""
        return self.proven & (self.evidence > 0)

    @property
    def expected(self) -> np.ndarray:
        return self.resting + self.span[:, None] * self.velocity

    @property
    def lost(self) -> np.ndarray:
        patience = np.where(self.held, HELD_PATIENCE_FRAMES, np.where(self.proven, PATIENCE_FRAMES, BLINK_FRAMES))
        return self.unseen > patience

    def move_to(self, places: np.ndarray) -> None:
        self.places = np.concatenate([self.places[:, 1:], places[:, None]], axis=1)

    def follow_camera(self, alignment: Alignment, frames: int) -> None:
        """Over frames that were skipped, the camera and the targets are taken to have kept their pace."""
        step, last = self.places.shape[1], self.places[:, -1]
        drift = one_frame_on(last, alignment, step) - last
        for skipped in range(max(frames - step, 1), frames):
            self.move_to(last + skipped * (drift + self.velocity))
        is_exact = np.isfinite(self.places[:, 0, 0]) & (alignment.status[0] < Status.FAILED)
        exactly = project(self.places[:, 0], alignment.homographies[0])
        self.resting = np.where(is_exact[:, None], exactly, self.places[:, -1] + drift)
        self.span = np.where(is_exact, step, 1)
        self.unseen += frames
        self.since_look += frames
        self.undetected += frames
        self.anchor += frames * drift

    def reach(self, strong: bool) -> np.ndarray:
        """How far from where it is expected a detection may be."""
        speed = np.hypot(*self.velocity.T)
        known = (self.side / 4 + 3 + speed * np.sqrt(self.unseen) + DRIFT_PX * (self.unseen - 1)) * (1 + strong)
        return np.where(self.sightings == 1, self.side + FIRST_REACH_PX * strong * np.sqrt(self.unseen), known)

    def update(self, boxes: np.ndarray, confidence: np.ndarray, is_held: np.ndarray) -> None:
        """With a box for each track, whose confidence is 0 if the track was not seen.

        A detection that is much weaker than the track's usual ones moves it little, as it may be of something else.
        """
        trust, expected = np.where(is_held, 1, np.minimum(2 * confidence / self.level, 1)), self.expected
        error = trust[:, None] * (centres(boxes) - expected)
        gain = np.maximum(VELOCITY_GAIN, 1 / self.sightings) / np.maximum(self.span, self.unseen)
        # Each place foretells the one `step` later. Unless they share an error, a track could hop between two targets.
        self.places += ((self.span > 1) & ~is_held)[:, None, None] * error[:, None] / 2
        self.move_to(expected + error)
        self.last_place, self.held = centres(boxes), np.where(trust == 1, is_held, self.held)
        self.velocity = np.where(is_held[:, None], 0, self.velocity + gain[:, None] * error)
        self.size += (1 - SIZE_MEMORY) * trust[:, None] * (sides(boxes) - self.size)
        self.flown += trust[:, None] * self.velocity
        self.sightings += confidence > 0
        self.unseen[trust == 1] = 0
        self.confidence = MEMORY * self.confidence + (1 - MEMORY) * confidence
        self.level += LEVEL_GAIN * trust * (confidence - self.level)

    def weigh(self, share_of_threshold: np.ndarray, is_held: np.ndarray) -> None:
        """Adds each track's detection to its evidence. A proven one loses none while it is still or unseen."""
        weight = np.clip(share_of_threshold - DOUBTFUL, -MOST_FOR_A_FRAME, MOST_FOR_A_FRAME)
        is_still = np.hypot(*self.velocity.T) < STILL_PX
        is_excused = is_held | self.proven & (weight < 0) & (is_still | (self.unseen > 0))
        self.evidence = np.clip(self.evidence + weight * ~is_excused, 0, MOST_EVIDENCE)
        self.has_left_start |= np.hypot(*(self.places[:, -1] - self.start).T) > self.side / 2
        has_flown = self.has_left_start & (np.hypot(*self.flown.T) > self.side / 2)
        self.proven |= (self.evidence >= PROOF) & has_flown
