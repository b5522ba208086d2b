"""One bar for all of a job's videos."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Lock

from yolomg.core.console import progress
from yolomg.core.errors import InputError
from yolomg.video.source import Recording, rate_and_length


def length_of(recording: Recording) -> int:
    with suppress(InputError, OSError):
        return rate_and_length(*recording)[1]
    return 0


@contextmanager
def metered(videos: Mapping[str, Recording]) -> Iterator[Callable[[str, int | None], None]]:
    """Yields a function that hears how many of a video's frames are done, or None for all. Lengths are estimates."""
    lengths, shown, lock = {name: length_of(video) for name, video in videos.items()}, dict.fromkeys(videos, 0), Lock()
    title = next(iter(videos)) if len(videos) == 1 else f"{len(videos):,} videos"
    with progress(title, sum(lengths.values()), "frames") as advance:

        def reached(name: str, frames: int | None) -> None:
            with lock:
                now = max(lengths[name] if frames is None else min(frames, lengths[name]), shown[name])
                advance(now - shown[name])
                shown[name] = now

        yield reached
