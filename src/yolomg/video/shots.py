"""Numbers and times a video's frames, and joins those that show one picture."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from yolomg.core.errors import InputError
from yolomg.video.clock import Clock
from yolomg.video.pixels.pictures import Picture, Reading
from yolomg.video.repeats import RepeatFinder
from yolomg.video.stretches import Stretches, extend


class Moment(NamedTuple):
    """One frame."""

    number: int
    seconds: float
    """Since the video's first frame."""
    time: float | None = None
    """When a live source gave it, in seconds since 1970."""


class Shot(NamedTuple):
    """A picture, and the frames that show it. Maps and tracks go from shot to shot."""

    place: int
    """Its frame's number, less the repeats before it that have no place."""
    picture: Picture
    moments: list[Moment]
    """Its repeats are added as they come, so the list is complete once the shot `step` later has been given.

    A shot without any is only a neighbour.
    """


class Sequencer:
    """Takes one video's pictures in order. With `is_timed`, their stamps give the time, and otherwise `fps` does.

    A picture that is repeated takes up to `step` places, so that its neighbours are the pictures next to it.
    """

    def __init__(self, fps: float, step: int = 1, is_timed: bool = True) -> None:
        self.clock, self.step, self.is_timed = Clock(fps), step, is_timed
        self.finder = RepeatFinder[tuple[Picture, Moment]]()
        self.frames = self.repeated = self.placeless = 0
        self.lost: Stretches = []
        self.repeats: Stretches = []
        self.latest: Shot | None = None
        self.reading: Reading = {}

    def push(self, picture: Picture | None, time: float | None = None) -> list[Shot]:
        """None stands for a frame that was lost. A shot waits only while its frame may be a repeat."""
        number, self.frames = self.frames, self.frames + 1
        seconds = self.clock.tick(picture.stamp if picture and self.is_timed else None)
        if not picture:
            extend(self.lost, number)
            return self.finish()
        self.reading = picture.reading
        return self.shots(self.finder.push((picture, Moment(number, seconds, time)), picture.thumbnail()))

    def finish(self) -> list[Shot]:
        """At the end, or before a gap."""
        return self.shots(self.finder.finish())

    def shots(self, judged: list[tuple[tuple[Picture, Moment], bool]]) -> list[Shot]:
        shots = []
        for (picture, moment), is_repeat in judged:
            if not is_repeat or not self.latest:
                self.latest = Shot(moment.number - self.placeless, picture, [moment])
                shots.append(self.latest)
                continue
            if len(self.latest.moments) < self.step:
                shots.append(Shot(moment.number - self.placeless, self.latest.picture, []))
            else:
                self.placeless += 1
            self.repeated += 1
            self.latest.moments.append(moment)
            extend(self.repeats, moment.number)
        return shots

    def of(self, pictures: Iterable[Picture | None]) -> Iterator[Shot]:
        """A whole video's. A failure raises after the shots before it."""
        try:
            for picture in pictures:
                yield from self.push(picture)
        except InputError:
            yield from self.finish()
            raise
        yield from self.finish()
