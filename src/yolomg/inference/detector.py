"""`yolomg.Detector`: trained weights with the motion recipe that they were trained on."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from yolomg.core.arrays import Rgb
from yolomg.core.detections import Detections
from yolomg.core.errors import InputError
from yolomg.core.locations import weights_file
from yolomg.core.settings import validate
from yolomg.inference.frames import FrameDetector
from yolomg.inference.stream import Pair, Stopwatch, ahead, copies, with_maps
from yolomg.inference.video_detector import InferenceConfig, VideoDetector
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.source import of_one_size, play

Video = str | os.PathLike[str] | Iterable[Rgb]
DEFAULT_MODE = "whole"


class Detector:
    def __init__(self, checkpoint: Checkpoint, device: str = "auto") -> None:
        self.classes: list[str] = checkpoint.classes
        self.confidence: float = checkpoint.predict_confidence
        """The default threshold. Validation's is often just under the confidence of its own scenes' targets."""
        self.recipe = validate(MotionRecipe, checkpoint.motion["settings"], "The weights' motion recipe")
        if self.recipe.key != checkpoint.motion["key"]:
            raise InputError("These weights were trained on maps that this yolomg does not make. Upgrade yolomg.")
        self.origin = {key: getattr(checkpoint, key) for key in ("motion", "confidence", "trained_on")}
        """For stamping results."""
        self.network = FrameDetector.of(checkpoint, device)

    @classmethod
    def load(cls, weights: str | os.PathLike[str], device: str = "auto") -> "Detector":
        """`weights` is a checkpoint or a run's folder."""
        return cls(load_checkpoint(weights_file(Path(weights))), device)

    def method(self, mode: str | None = None, link: bool = False) -> InferenceConfig:
        default = "whole" if self.network.size else DEFAULT_MODE
        return InferenceConfig(self.network, mode or default, link, self.recipe.step, self.origin["confidence"])

    def predict(
        self, video: Video, *, mode: str | None = None, link: bool = False, confidence: float | None = None
    ) -> Iterator[Detections]:
        """A result for every frame of a file, a folder of frames, or an iterable of (H, W, 3) uint8 RGB frames.

        Frame i's result comes once frame i + `recipe.step` has been read. A damaged video raises `InputError`
        after the results for the frames before the damage.
        """
        return (found for _, found in self.watch(video, self.method(mode, link), confidence, Stopwatch()))

    def watch(
        self, video: Video, method: InferenceConfig, confidence: float | None, watch: Stopwatch
    ) -> Iterator[tuple[Pair, Detections]]:
        """Each result with the frame and map that it came from."""
        if isinstance(video, str | os.PathLike):
            pairs = ahead(with_maps(play(Path(video)), self.recipe, watch))
        else:  # Read on the caller's thread, and no earlier than needed.
            pairs = with_maps(of_one_size(copies(video), "The frames"), self.recipe, watch)
        watcher = None
        for pair in pairs:
            with watch.timing("network"):
                watcher = watcher or VideoDetector(method, *pair.motion.shape[::-1])
                found = watcher(pair.frame, pair.motion, pair.alignment)
            kept = found.confidence >= (self.confidence if confidence is None else confidence)
            yield pair, found.take(kept).replace(frame=pair.number)
