"""`yolomg.Detector`: trained weights with the motion recipe that they were trained on."""

import os
from collections.abc import Collection, Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from yolomg.core.detections import Detections
from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.core.settings import validate
from yolomg.inference.weights import Weights, load_weights
from yolomg.motion.pairs import Pair, Stopwatch, ahead, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.prediction.sources import feed_pairs
from yolomg.prediction.results import Results
from yolomg.prediction.stream import Finder, Stream
from yolomg.prediction.video_detector import InferenceConfig
from yolomg.video.live.feeds import Feed, source_of
from yolomg.video.source import play
from yolomg.video.timeline import MIN_SIDE

if TYPE_CHECKING:
    from yolomg.video.live.receiver import Receiver

Video = str | os.PathLike[str] | Iterable[np.ndarray]
PUSH = "To give frames one at a time, call `stream = detector.stream()`, then `stream.push(frame)` for each."


class Detector:
    def __init__(self, weights: Weights) -> None:
        if not isinstance(weights, Weights):
            raise InputError(f"Call Detector.load({weights!r}) to open weights.")
        self.weights, self.network, card = weights, weights.detector, weights.card
        self.classes: list[str] = card.classes
        self.confidence: float = card.predict_confidence
        """The default threshold."""
        self.recipe = validate(MotionRecipe, card.motion["settings"], "The weights' motion recipe")
        if card.motion["key"] not in self.recipe.keys_ever:
            raise InputError("These weights were trained on maps that this yolomg does not make. Upgrade yolomg.")
        self._was_one_frame = False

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
    ) -> Results:
        """The results for a file, a folder of frames, a pipe, a camera, a URL, or an iterable of RGB or grey arrays.

        Frame i's result comes once frame i + `recipe.step` has been read. Only a camera or a URL skips frames.
        A damaged video raises `InputError` after the results for the frames before the damage.
        """
        if not isinstance(video, str | os.PathLike):
            if not isinstance(video, Iterable) and not hasattr(video, "__getitem__"):
                raise InputError(f"predict() takes a path or an iterable of frames, not {type(video).__name__}. {PUSH}")
            if isinstance(video, np.ndarray) and video.ndim < 4 and min(video.shape[2:], default=0) < MIN_SIDE:
                raise InputError(
                    f"predict() takes a whole video, and an array of shape {video.shape} is not one. {PUSH}"
                )
            return Results(self._pushing(video, self.stream(mode=mode, link=link, confidence=confidence, scale=scale)))
        config, threshold, source = self.config(mode, link, scale), self.threshold(confidence), source_of(video)
        if isinstance(source, Path):
            return Results(found for _, found in self.with_frames(source, config, threshold, Stopwatch()))
        receiver = self.receiver(source)
        results = self.with_frames(receiver, config, threshold, Stopwatch())
        return Results((found for _, found in results), lambda: receiver.reconnections)

    def stream(
        self, *, mode: str | None = None, link: bool = False, confidence: float | None = None, scale: float = 1
    ) -> Stream:
        """For frames that you `push` one at a time. Its results are those that `predict` gives for the same frames."""
        return Stream(self.recipe, self.config(mode, link, scale), self.threshold(confidence))

    def _pushing(self, frames: Iterable[np.ndarray], stream: Stream) -> Generator[Detections, None, None]:
        """Reads on the caller's thread, and no earlier than needed."""
        count = 0
        try:
            for frame in frames:
                count += 1
                yield from stream.push(frame)
        except InputError:
            yield from stream.finish()
            raise
        was_one_frame, self._was_one_frame = self._was_one_frame, count == 1
        if was_one_frame and count == 1:
            raise InputError(
                "predict() was given a single frame twice in a row. Each call is a video of its own, which starts "
                f"at frame 0 with no motion and no tracks. {PUSH} For unrelated pictures, use a new stream for each."
            )
        yield from stream.finish()

    def receiver(self, feed: Feed) -> "Receiver":
        from yolomg.video.live.receiver import Receiver  # Arrays and folders of frames need no PyAV.

        return Receiver(feed, self.recipe.step)

    def config(self, mode: str | None = None, link: bool = False, scale: float = 1) -> InferenceConfig:
        sure = self.weights.card.sure_confidence
        return InferenceConfig(self.network, mode or "whole", link, scale, self.recipe.step, sure)

    def threshold(self, confidence: float | None) -> float:
        if confidence is not None and not 0 <= confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {confidence}.")
        return self.confidence if confidence is None else confidence

    def with_frames(
        self, video: "Path | Receiver", config: InferenceConfig, confidence: float, stopwatch: Stopwatch
    ) -> Generator[tuple[Pair, Detections], None, None]:
        """Each result with the frame and map that it came from."""
        if isinstance(video, Path):
            pairs = ahead(with_maps(enumerate(play(video)), self.recipe, config.scale, stopwatch))
        else:
            pairs = feed_pairs(video, self.recipe, config.scale, stopwatch)
        find = Finder(config, confidence, stopwatch)
        with closing(pairs):
            for pair in pairs:
                yield pair, find(pair)
                del pair
