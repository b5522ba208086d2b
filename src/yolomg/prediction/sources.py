"""Opens a video for prediction, and pairs its frames with their maps."""

from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypeAlias

from yolomg.motion.alignment import Status
from yolomg.motion.pairs import Pair, Pairing, Stopwatch, prefetched, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.clock import Clock, require_fps
from yolomg.video.live.feeds import Feed
from yolomg.video.source import frame_rate, play

if TYPE_CHECKING:
    from yolomg.video.live.receiver import Receiver


@dataclass(frozen=True)
class FileSource:
    """A file or a folder of frames. It answers what a `Receiver` does for a pipe, a camera or a URL."""

    path: Path
    given_fps: float | None = None
    """Stands in for a file's own clock."""
    is_endless = is_cut_short = False
    reconnections = 0

    @property
    def fps(self) -> float:
        return self.given_fps or frame_rate(self.path)

    def first_shape(self) -> tuple[int, ...]:
        return next(play(self.path)).shape

    def pairs(self, recipe: MotionRecipe, scale: float, stopwatch: Stopwatch) -> Generator[Pair, None, None]:
        stamps = deque[float | None]()
        frames, clock = play(self.path, stamps.append), Clock(self.fps)

        def seconds_of(_: int) -> float:
            stamp = stamps.popleft() if stamps else None
            return clock.tick(None if self.given_fps else stamp)

        yield from with_maps(enumerate(frames), recipe, scale, stopwatch, seconds_of)

    def close(self) -> None:
        """Its file is open only while its frames are read."""


Source: TypeAlias = "FileSource | Receiver"


def open_source(
    video: Path | Feed,
    step: int,
    stop: Event | None = None,
    notify: Callable[[str], None] = lambda _: None,
    fps: float | None = None,
) -> Source:
    """`stop` ends the wait for a feed's next frame, and `notify` hears of its lost and restored connections."""
    require_fps(fps)
    if isinstance(video, Path):
        return FileSource(video, fps)
    from yolomg.video.live.receiver import Receiver  # Arrays and folders of frames need no PyAV.

    return Receiver(video, step, stop, notify, fps)


def pairs_of(source: Source, recipe: MotionRecipe, scale: float, stopwatch: Stopwatch) -> Generator[Pair, None, None]:
    if isinstance(source, FileSource):
        return prefetched(source.pairs(recipe, scale, stopwatch))
    # One is made ahead, and no more: each would add to the age of every result.
    return prefetched(live_pairs(source, recipe, scale, stopwatch), 1, source.close)


def after_a_cut(pair: Pair) -> Pair:
    """Anything may have happened while the connection was lost, so no track goes on."""
    status = pair.alignment.status.copy()
    status[0] = Status.FAILED
    return pair._replace(alignment=pair.alignment._replace(status=status))


def live_pairs(
    receiver: "Receiver", recipe: MotionRecipe, scale: float, stopwatch: Stopwatch
) -> Generator[Pair, None, None]:
    """A skipped frame still serves as a neighbour. No map spans two connections."""

    def seconds_of(number: int) -> float:
        return turn.frames[number].seconds

    pairing, connection, given = Pairing(recipe, scale, stopwatch, seconds_of), None, set[int]()
    for turn in receiver.turns():
        is_after_loss = connection not in (None, turn.connection)
        if is_after_loss:
            pairing = Pairing(recipe, scale, stopwatch, seconds_of)
        with stopwatch.timing("converting"):
            new = {number: frame.picture() for number, frame in turn.frames.items() if number not in given}
        given = {number for number in (*given, *new) if number > turn.number - recipe.step}
        connection = turn.connection
        pair = pairing.pair_of(turn.number, new)
        yield after_a_cut(pair) if is_after_loss else pair
