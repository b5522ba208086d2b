"""One way of detecting, for `eval` and `predict` alike, so that what is scored is what is used."""

from dataclasses import dataclass

import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.detections import DEFAULT_CONFIDENCE, Detections, suppress, without_duplicates
from yolomg.core.errors import InputError, suggestion
from yolomg.core.resampling import resized
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.guided import Guide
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
    sure: float = DEFAULT_CONFIDENCE
    """The confidence at which linking trusts a detection."""

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode '{self.mode}'. {suggestion(self.mode, MODES)}")
        if not SCALES[0] <= self.scale <= SCALES[1]:
            raise InputError(f"The scale must be from {SCALES[0]} to {SCALES[1]}, not {self.scale}.")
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
    """Detects in one video, whose frames come in order. It takes their size from the first pair."""

    def __init__(self, config: InferenceConfig, first: Pair) -> None:
        self.detector, self.scale = config.detector, config.scale
        self.height, self.width = first.motion.shape
        self.guide = Guide(config.detector, config.step, self.width, self.height) if config.mode == "guided" else None
        self.tracker = new_tracker(config.step, config.sure) if config.link else None

    def __call__(self, pair: Pair) -> Detections:
        """In the pixels of the source."""
        expected = self.tracker.predict(pair.number, pair.alignment) if self.tracker else np.empty((0, 2))
        if self.guide:
            found = self.guide(pair.frame, pair.motion, pair.alignment, expected)
        else:
            found = self.detector(pair.frame, pair.motion)
        if self.tracker:
            found = self.tracker.update(found, pair.frame, lambda points: self.by_appearance(pair.frame, points))
        if self.scale != 1:
            limits = np.array(pair.size * 2, np.float32)
            found = without_duplicates(found.replace(xyxy=np.minimum(found.xyxy / self.scale, limits)))
        return found.replace(frame=pair.number)

    def by_appearance(self, frame: Rgb, points: np.ndarray) -> Detections:
        zoom = self.detector.zoom(self.width, self.height)
        frame = resized(frame, zoom)
        blank = np.zeros(frame.shape[:2], np.uint8)
        found, _ = self.detector.in_tiles(frame, blank, points * zoom, self.detector.tile_side)
        return suppress(found.replace(xyxy=found.xyxy / zoom), self.width, self.height)
