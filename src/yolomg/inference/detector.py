"""`yolomg.Detector`: trained weights with the motion recipe that they were trained on."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from yolomg.core.detections import Detections
from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.core.settings import validate
from yolomg.inference.stream import Pair, Stopwatch, ahead, copies, with_maps
from yolomg.inference.video_detector import InferenceConfig, VideoDetector
from yolomg.inference.weights import Weights, load_weights
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.source import of_one_size, play
from yolomg.video.thermal import as_rgb

Video = str | os.PathLike[str] | Iterable[np.ndarray]


class Detector:
    def __init__(self, weights: Weights) -> None:
        self.weights, self.network, card = weights, weights.detector, weights.card
        self.classes: list[str] = card.classes
        self.confidence: float = card.predict_confidence
        """The default threshold."""
        self.recipe = validate(MotionRecipe, card.motion["settings"], "The weights' motion recipe")
        if self.recipe.key != card.motion["key"]:
            raise InputError("These weights were trained on maps that this yolomg does not make. Upgrade yolomg.")

    @classmethod
    def load(
        cls,
        weights: str | os.PathLike[str] = PRETRAINED.stem,
        device: str = "auto",
        *,
        code: str | Collection[str] = (),
    ) -> "Detector":
        """`weights` is a checkpoint, an ONNX file, a run's folder or `pretrained`.

        `code` names your code that a checkpoint may import.
        """
        return cls(load_weights(weights_file(Path(weights)), device, code))

    def predict(
        self,
        video: Video,
        *,
        mode: str | None = None,
        link: bool = False,
        confidence: float | None = None,
        scale: float = 1,
    ) -> Iterator[Detections]:
        """A result for every frame of a file, a folder of frames, or an iterable of RGB or grey arrays.

        Frame i's result comes once frame i + `recipe.step` has been read. A damaged video raises `InputError`
        after the results for the frames before the damage.
        """
        results = self.with_frames(video, self.config(mode, link, scale), self.threshold(confidence), Stopwatch())
        return (found for _, found in results)

    def config(self, mode: str | None = None, link: bool = False, scale: float = 1) -> InferenceConfig:
        sure = self.weights.card.sure_confidence
        return InferenceConfig(self.network, mode or "whole", link, scale, self.recipe.step, sure)

    def threshold(self, confidence: float | None) -> float:
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {confidence}.")
        return self.confidence if confidence is None else confidence

    def with_frames(
        self, video: Video, config: InferenceConfig, confidence: float, stopwatch: Stopwatch
    ) -> Generator[tuple[Pair, Detections], None, None]:
        """Each result with the frame and map that it came from."""
        if isinstance(video, str | os.PathLike):
            pairs = ahead(with_maps(enumerate(play(Path(video))), self.recipe, config.scale, stopwatch))
        else:  # Read on the caller's thread, and no earlier than needed.
            frames = as_rgb(of_one_size(copies(video), "The frames"))
            pairs = with_maps(enumerate(frames), self.recipe, config.scale, stopwatch)
        detect = None
        for pair in pairs:
            with stopwatch.timing("network"):
                detect = detect or VideoDetector(config, pair)
                found = detect(pair)
            yield pair, found.take(found.confidence >= confidence)
            del pair
