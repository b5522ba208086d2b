"""One way of detecting, for `eval` and `predict` alike, so that what is scored is what is used."""

from dataclasses import dataclass

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.detections import Detections, suppress
from yolomg.core.errors import InputError, suggestion
from yolomg.core.resampling import resized
from yolomg.inference.frames import FrameDetector
from yolomg.inference.guided import Guide
from yolomg.inference.linking import Linker
from yolomg.motion.alignment import Alignment

MODES = ("whole", "guided")


@dataclass(frozen=True)
class InferenceConfig:
    detector: FrameDetector
    mode: str = "whole"
    link: bool = False
    step: int = 1
    """Of the motion recipe."""
    threshold: float = 0.0

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode '{self.mode}'. {suggestion(self.mode, MODES)}")
        if self.mode == "guided" and self.detector.size:
            raise InputError(
                "These weights were trained on resized frames, and guided tiles are not. Use --mode whole."
            )

    @property
    def remembers(self) -> bool:
        """Whether a frame's result depends on the frames before it."""
        return self.link or self.mode == "guided"


class VideoDetector:
    """Detects in one video."""

    def __init__(self, method: InferenceConfig, width: int, height: int) -> None:
        self.detector, self.width, self.height = method.detector, width, height
        self.guide = Guide(method.detector, method.step, width, height) if method.mode == "guided" else None
        self.linker = Linker(method.step, method.threshold) if method.link else None

    def __call__(self, frame: Rgb, motion: Gray, alignment: Alignment) -> Detections:
        expected = self.linker.advance(alignment) if self.linker else np.empty((0, 2))
        found = self.guide(frame, motion, alignment, expected) if self.guide else self.detector(frame, motion)
        if self.linker:
            return self.linker.link(found, lambda points: self.by_appearance(frame, points))
        return found

    def by_appearance(self, frame: Rgb, points: np.ndarray) -> Detections:
        zoom = self.detector.zoom(self.width, self.height)
        frame = resized(frame, zoom)
        found, _ = self.detector.in_tiles(frame, np.zeros(frame.shape[:2], np.uint8), points * zoom)
        return suppress(found.replace(xyxy=found.xyxy / zoom), self.width, self.height)
