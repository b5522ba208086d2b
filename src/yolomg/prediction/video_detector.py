"""One way of detecting, for `eval` and `predict` alike, so that what is scored is what is used."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from yolomg.core.detections import DEFAULT_CONFIDENCE, Detections, without_duplicates
from yolomg.core.errors import InputError, suggestion
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.guided import NOWHERE, GuidedDetector
from yolomg.motion.pairs import Pair
from yolomg.tracking.tracker import new_tracker

MODES = ("whole", "guided")
SCALES = (0.05, 8)


@dataclass(frozen=True)
class InferenceConfig:
    detector: FrameDetector
    mode: str = "whole"
    link: bool = False
    scale: float = 1
    """Frames are resized by this before their maps are made."""
    step: int = 1
    """Of the motion recipe."""
    track_threshold: float = DEFAULT_CONFIDENCE
    """The confidence from which the tracker believes a detection."""
    confidence: float = 0
    """Results below this are left out."""

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode '{self.mode}'. {suggestion(self.mode, MODES)}")
        if not SCALES[0] <= self.scale <= SCALES[1]:
            raise InputError(f"The scale must be from {SCALES[0]} to {SCALES[1]}, not {self.scale}.")
        if not 0 <= self.confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {self.confidence}.")
        if self.mode == "guided" and self.detector.size:
            raise InputError(
                "These weights were trained on resized frames, and guided tiles are not. Use --mode whole."
            )
        if self.scale != 1 and self.detector.size:
            raise InputError(f"These weights resize every frame to {self.detector.size} px, which would undo --scale.")

    @property
    def remembers(self) -> bool:
        """Whether a frame's result depends on the frames before it."""
        return self.link or self.mode == "guided"


class VideoDetector:
    """Detects in one video, whose frames come in order."""

    def __init__(self, config: InferenceConfig) -> None:
        self.config = config
        self.tracker = new_tracker(config.step, config.track_threshold) if config.link else None
        self.guided: GuidedDetector | None = None
        """Made once the frames' size is known."""

    def __call__(self, pair: Pair) -> Detections:
        """In the pixels of the source."""
        config = self.config
        expected = self.tracker.predict(pair.number, pair.alignment) if self.tracker is not None else NOWHERE
        found = self.detect(pair, expected)
        if self.tracker is not None:
            found = self.tracker.update(found, pair.frame, partial(config.detector.by_appearance, pair.frame))
        if config.scale != 1:
            limits = np.array(pair.size * 2, np.float32)
            found = without_duplicates(found.replace(xyxy=np.minimum(found.xyxy / config.scale, limits)))
        return found.take(found.confidence >= config.confidence).replace(frame=pair.number)

    def detect(self, pair: Pair, expected: np.ndarray) -> Detections:
        if self.config.mode == "whole":
            return self.config.detector(pair.frame, pair.motion)
        height, width = pair.motion.shape
        self.guided = self.guided or GuidedDetector(self.config.detector, self.config.step, width, height)
        return self.guided(pair.frame, pair.motion, pair.alignment, expected)
