"""`yolomg.Detector`: trained weights with the motion recipe that they were trained on."""

import os
import warnings
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Self

import numpy as np

from yolomg.core.detections import Found
from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.core.settings import validate
from yolomg.inference.video_detector import InferenceConfig, config_for, track_confidence
from yolomg.inference.weights import Weights, load_weights
from yolomg.motion.pairs import Stopwatch
from yolomg.motion.recipe import MotionRecipe
from yolomg.prediction.sources import VideoSource, open_source
from yolomg.prediction.stream import Stream
from yolomg.prediction.views import views_of
from yolomg.results.writing import FrameResult
from yolomg.video.live.feeds import source_of
from yolomg.video.source import Recording, recordings_in
from yolomg.video.stretches import in_words
from yolomg.video.timeline import MIN_SIDE

VideoInput = str | os.PathLike[str] | Iterable[np.ndarray]
PUSH = "To give frames one at a time, call `stream = detector.stream()`, then `stream.push(frame)` for each."


class Results:
    """An iterator of each frame's `Found`, which counts what a camera or a URL has cost so far."""

    def __init__(self, results: Generator[Found, None, None], reconnections: Callable[[], int] = lambda: 0) -> None:
        self._results, self._reconnections, self._expected = results, reconnections, 0
        self.skipped = 0
        """The number of frames before the latest result that were skipped."""

    @property
    def reconnections(self) -> int:
        """A camera or a URL has been opened again this many times."""
        return self._reconnections()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Found:
        found = next(self._results)
        self.skipped += found.frame - self._expected
        self._expected = found.frame + 1
        return found

    def close(self) -> None:
        """Closes the video, camera or connection, as leaving a `with` block does."""
        self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Detector:
    """Finds drones with one set of trained weights. `Detector.load` makes one."""

    def __init__(self, weights: Weights, code: str | Collection[str] = ()) -> None:
        if not isinstance(weights, Weights):
            raise InputError(f"Call Detector.load({weights!r}) to open weights.")
        self.weights, self.frame_detector, card = weights, weights.detector, weights.card
        self.classes: list[str] = card.classes
        """The weights know the classes of these names."""
        self.confidence: float = card.predict_confidence
        """The default threshold for single frames."""
        self.track_confidence: float = track_confidence(weights)
        """The default threshold for tracks."""
        self.recipe = validate(MotionRecipe, card.motion["settings"], "The weights' motion recipe").allowing(code)
        """The weights were trained on maps with these settings."""
        if card.motion["key"] not in self.recipe.keys_ever:
            raise InputError("These weights were trained on maps that this yolomg does not make. Upgrade yolomg.")
        self.recipe.require_code()
        self.recipe = self.recipe.showing(weights.detector.geometry.neighbours)

    @classmethod
    def load(
        cls,
        weights: str | os.PathLike[str] = PRETRAINED.stem,
        device: str = "auto",
        *,
        code: str | Collection[str] = (),
    ) -> "Detector":
        """Loads a detector from a checkpoint, an ONNX file, a run's folder or `pretrained`.

        `code` names your code that a checkpoint may import, or a cue of your own.
        """
        return cls(load_weights(weights_file(Path(weights)), device, code), code)

    def predict(
        self,
        video: VideoInput,
        *,
        mode: str | None = None,
        link: bool = True,
        confidence: float | None = None,
        scale: float = 1,
        look_ahead: bool = True,
        birds: bool = False,
        fps: float | None = None,
        track: int | None = None,
    ) -> Results:
        """Yields the results for a file, a folder of frames, a pipe, a camera, a URL, or RGB or grey arrays.

        Frame i's result comes once frame i + `recipe.step` has been read, or a few seconds later if the tracker looks
        ahead, which it does only in a file or a folder. Only a camera or a URL skips frames.
        Frames that damage has cost get no result, and a warning. A cut-off video raises `InputError` after its results.
        `track` chooses among a file's video tracks, counting from 0.
        """
        named = source_of(video) if isinstance(video, str | os.PathLike) else None
        if track is not None and not (isinstance(named, Path) and named.is_file() and track >= 0):
            raise InputError("`track` counts a video file's tracks from 0. Leave it out for any other source.")
        if not isinstance(video, str | os.PathLike):
            require_frames(video)
            stream = self.stream(mode=mode, link=link, confidence=confidence, scale=scale, birds=birds, fps=fps)
            return Results(pushed(video, stream))
        assert named
        config = self.config(mode, link, scale, confidence, look_ahead and isinstance(named, Path), birds)
        source = open_source(recording_of(named, track) if isinstance(named, Path) else named, self.recipe, fps=fps)
        views = views_of(source, self.recipe, config, Stopwatch())
        return Results(candidates_of(views, source, named), lambda: source.reconnections)

    def stream(
        self,
        *,
        mode: str | None = None,
        link: bool = True,
        confidence: float | None = None,
        scale: float = 1,
        birds: bool = False,
        fps: float | None = None,
    ) -> Stream:
        """Returns a stream for frames that you `push` one at a time. It works as `predict` with no look ahead."""
        return Stream(self.recipe, self.config(mode, link, scale, confidence, birds=birds), fps)

    def config(
        self,
        mode: str | None = None,
        link: bool = True,
        scale: float = 1,
        confidence: float | None = None,
        look_ahead: bool = False,
        birds: bool = False,
    ) -> InferenceConfig:
        if confidence is None:
            confidence = self.track_confidence if link else self.confidence
        how = {"link": link, "look_ahead": look_ahead, "birds": birds}
        return config_for(self.weights, self.recipe.step, mode=mode, scale=scale, confidence=confidence, **how)


def recording_of(path: Path, track: int | None) -> Recording:
    if track is not None:
        return Recording(path, track)
    main, *others = recordings_in(path).values()
    if others:
        warnings.warn(f"{path} has another video track. To see that one, give track={others[0].track}.", stacklevel=3)
    return main


def candidates_of(
    views: Generator[FrameResult, None, None], source: VideoSource, origin: object
) -> Generator[Found, None, None]:
    with closing(views):
        yield from (view.candidates for view in views)
    if not source.is_endless and not source.is_cut_short and (lost := source.sequencer.lost):
        warnings.warn(f"{origin} is damaged: frames {in_words(lost)} are lost, and have no results.", stacklevel=3)


def require_frames(video: object) -> None:
    if not isinstance(video, Iterable) and not hasattr(video, "__getitem__"):
        raise InputError(f"predict() takes a path or an iterable of frames, not {type(video).__name__}. {PUSH}")
    if isinstance(video, np.ndarray) and video.ndim < 4 and min(video.shape[2:], default=0) < MIN_SIDE:
        raise InputError(f"predict() takes a whole video, and an array of shape {video.shape} is not one. {PUSH}")


def pushed(frames: Iterable[np.ndarray], stream: Stream) -> Generator[Found, None, None]:
    """Yields the results of these frames, which it reads on the caller's thread and no earlier than needed."""
    count = 0
    try:
        for frame in frames:
            count += 1
            yield from stream.push(frame)
    except InputError:
        yield from stream.finish()
        raise
    if count == 1:
        warnings.warn(f"predict() was given a video of one frame, which has no motion or tracks. {PUSH}", stacklevel=3)
    yield from stream.finish()
