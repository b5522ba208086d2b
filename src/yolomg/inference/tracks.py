"""One target followed over time, with the camera's motion taken out."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import NO_TRACK
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.camera import one_frame_on, project

MEMORY = 0.4
"""The weight of a track's past in its confidence."""
FIRST_REACH_PX = 48
"""How far a target may go in a frame while its speed is not yet known."""
PROVEN_FRAMES = 6
STILL_PX = 1.0
HELD_ROOM = 1 / 6
FADE = 0.999
"""Of a still track's confidence, in each frame."""
BLINK_FRAMES = 3
PATIENCE_FRAMES = 90
"""How long a track may go unseen: a blink, or this many if it was standing still."""


@dataclass(eq=False)
class Track:
    class_id: int
    side: float
    places: deque[np.ndarray]
    """Its centre in each of the last `step` frames, in that frame's pixels."""
    confidence: float
    number: int = NO_TRACK
    """Given once it is confident enough to be reported."""
    flying_confidence: float = 0
    """What it keeps while it stands still."""
    velocity: np.ndarray | None = None
    """In px a frame, against the background."""
    flown: np.ndarray = field(default_factory=lambda: np.zeros(2))
    sure_frames: int = 0
    proven: bool = False
    """Whether it has been seen surely and in flight."""
    held: bool = False
    """Whether it was standing still when it was last seen."""
    unseen: int = 0
    resting: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Where it is in the current frame if it has stood still for `span` frames."""
    span: int = 1

    @property
    def expected(self) -> np.ndarray:
        return self.resting if self.velocity is None or self.held else self.resting + self.span * self.velocity

    @property
    def lost(self) -> bool:
        return self.unseen > (PATIENCE_FRAMES if self.held else BLINK_FRAMES * (1 + self.proven))

    def follow_camera(self, alignment: Alignment, step: int, evenly: bool = False) -> None:
        if not evenly and len(self.places) == step and alignment.status[0] < Status.FAILED:
            self.resting, self.span = project(self.places[0], alignment.homographies[0]), step
        else:
            self.resting, self.span = one_frame_on(self.places[-1], alignment, step), 1

    def reach(self, sure: bool) -> float:
        """How far from where it is expected a detection may be."""
        if self.velocity is None:
            return self.side + FIRST_REACH_PX * sure
        return (self.side / 2 + 3 + float(np.hypot(*self.velocity))) * (1 + sure)

    def rests_at(self, box: np.ndarray) -> bool:
        """Boxes jitter, so a track that is already held is given more room."""
        room = self.side * HELD_ROOM if self.held else 0
        return bool(self.unseen or np.hypot(*(centres(box) - self.resting)) < max(STILL_PX * self.span, room))

    def see(self, box: np.ndarray, confidence: float, sure: bool, held: bool) -> None:
        self.velocity = (centres(box) - self.resting) / self.span
        self.side, self.unseen, self.held = MEMORY * self.side + (1 - MEMORY) * float(sides(box).max()), 0, held
        self.places.append(centres(box))
        self.confidence = MEMORY * self.confidence + (1 - MEMORY) * confidence
        if held:
            self.confidence = self.flying_confidence = FADE * self.flying_confidence
        elif sure:
            self.sure_frames, self.flown = self.sure_frames + 1, self.flown + self.velocity
            self.proven |= self.sure_frames >= PROVEN_FRAMES and bool(np.hypot(*self.flown) > self.side / 2)
            self.flying_confidence = max(0.98 * self.flying_confidence, self.confidence)

    def miss(self) -> None:
        self.places.append(self.expected)
        self.confidence, self.unseen = MEMORY * self.confidence, self.unseen + 1
