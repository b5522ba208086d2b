"""Opens a video for prediction, and pairs its frames with their maps."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, TypeAlias

from yolomg.motion.pairs import Pair, Pairing, Scaling, Stopwatch, prefetched, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.clock import require_fps
from yolomg.video.live.feeds import Feed
from yolomg.video.shots import Sequencer
from yolomg.video.source import Recording, frame_rate, pictures_in, play

if TYPE_CHECKING:
    from yolomg.video.live.receiver import Receiver


class FileSource:
    """Reads a file or a folder of frames, with the interface that `Receiver` has for live sources."""

    is_endless = is_cut_short = False
    reconnections = 0

    def __init__(self, recording: Recording, given_fps: float | None = None) -> None:
        """With `given_fps`, the file's own timestamps are ignored."""
        self.recording, self.given_fps = recording, given_fps

    @cached_property
    def fps(self) -> float:
        return self.given_fps or frame_rate(*self.recording)

    def first_shape(self) -> tuple[int, ...]:
        return next(play(*self.recording)).shape

    def pairs(self, recipe: MotionRecipe, scaling: Scaling, stopwatch: Stopwatch) -> Generator[Pair, None, None]:
        """Yields each frame with its motion map, while `sequencer` counts the lost and repeated frames."""
        pictures = pictures_in(*self.recording)
        self.sequencer = Sequencer(self.fps, is_timed=not self.given_fps)
        yield from with_maps(self.sequencer.of(pictures), Pairing(recipe, scaling, stopwatch, self.recording.path))

    def close(self) -> None:
        """Does nothing, since the file is open only while its frames are read."""


VideoSource: TypeAlias = "FileSource | Receiver"


def open_source(
    video: Recording | Feed,
    recipe: MotionRecipe,
    stop: Event | None = None,
    notify: Callable[[str], None] = lambda _: None,
    fps: float | None = None,
) -> VideoSource:
    """Opens a video. For a live one, `stop` ends any wait, and `notify` is told of lost and restored connections."""
    require_fps(fps)
    if isinstance(video, Recording):
        return FileSource(video, fps)
    from yolomg.video.live.receiver import Receiver  # Arrays and folders of frames need no PyAV.

    return Receiver(video, recipe.step, stop, notify, fps, recipe.needed)


def counted(pairs: Generator[Pair, None, None], source: VideoSource) -> Generator[Pair, None, None]:
    """Gives the same pairs, and counts those that repeat a picture in the source's `sequencer`."""
    place = None
    with closing(pairs):
        for pair in pairs:
            source.sequencer.repeated += pair.place == place
            place = pair.place
            yield pair
            del pair  # An 8K frame is too large to hold beside the next.


def pairs_of(
    source: VideoSource, recipe: MotionRecipe, scaling: Scaling, stopwatch: Stopwatch
) -> Generator[Pair, None, None]:
    if isinstance(source, FileSource):
        return prefetched(counted(source.pairs(recipe, scaling, stopwatch), source))
    # One is made ahead, and no more: each would add to the age of every result.
    return prefetched(counted(live_pairs(source, recipe, scaling, stopwatch), source), 1, source.close)


def live_pairs(
    receiver: "Receiver", recipe: MotionRecipe, scaling: Scaling, stopwatch: Stopwatch
) -> Generator[Pair, None, None]:
    """Yields a live source's frames with their maps. A map may use a skipped frame, but never spans a reconnection."""
    pairing, connection, given = Pairing(recipe, scaling, stopwatch), None, set[int]()
    for turn in receiver.turns():
        if not turn.frames[turn.number].frame_times:
            continue
        is_after_loss = connection not in (None, turn.connection)
        if is_after_loss:
            pairing = Pairing(recipe, scaling, stopwatch)
        new = [shot for place, shot in turn.frames.items() if place not in given]
        given = {place for place in (*given, *turn.frames) if place > turn.number + recipe.needed[0]}
        connection = turn.connection
        for pair in pairing.pairs_at(turn.number, new):
            yield pair._replace(follows_a_break=is_after_loss)
