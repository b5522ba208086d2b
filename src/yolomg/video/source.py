"""Reads a video in the same way whether it is a file or a folder of frames.

Each function imports what reads files only if it is given one, since folders of frames need no PyAV.
"""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from yolomg.core.arrays import Rgb
from yolomg.core.errors import InputError
from yolomg.video.discover import frame_files, is_pictures
from yolomg.video.files import frame_folder
from yolomg.video.pixels.pictures import Picture
from yolomg.video.pixels.planes import Planes
from yolomg.video.shots import Sequencer
from yolomg.video.timeline import DEFAULT_FPS, Timeline, uneven_seconds

Frame = TypeVar("Frame", bound=Rgb | Planes)


class Recording(NamedTuple):
    """Identifies one video track of a file, or a folder of frames."""

    path: Path
    track: int | None = None
    """The index among the file's video tracks, or None for the track that a player would choose."""


def recordings_in(source: Path) -> dict[str, Recording]:
    """Returns a source's video tracks, by the ending that each adds to the video's name.

    A file that cannot be opened counts as one track, and raises its error when it is read.
    """
    if source.is_file():
        from yolomg.video.files.opening import tracks_in

        with suppress(InputError):
            return {ending: Recording(source, track) for ending, track in tracks_in(source).items()}
    return {"": Recording(source)}


def files_of(source: Path) -> list[Path]:
    return frame_files(source) if is_pictures(source) else [source]


def size_of(source: Path) -> int:
    """Returns a video's size in bytes, or 0 if it cannot be found."""
    with suppress(OSError, InputError):
        return sum(file.stat().st_size for file in files_of(source))
    return 0


def stamp(source: Path) -> str:
    """Returns a digest of a video's file sizes and times, which changes whenever the content may have.

    It includes the change time, which catches copies that keep the old date.
    """
    stats = ((file.name, file.stat()) for file in files_of(source))
    states = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def fingerprint(source: Path, track: int | None = None) -> str:
    """Returns a digest of a video's bytes alone, so that a touched or moved video keeps its place in the cache."""
    digest = hashlib.sha256(b"" if track is None else b"track %d" % track)
    for file in files_of(source):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


class KnownVideo(Protocol):
    """A cache, a record of results or a review remembers these two digests of each video that it has seen."""

    @property
    def stamp(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...


def current_fingerprint(source: Path, seen: KnownVideo | None, track: int | None = None) -> str:
    """Returns the video's fingerprint. The video is read only if it has been touched or moved since it was `seen`."""
    now = stamp(source)
    return seen.fingerprint if seen and seen.stamp == now else cached_fingerprint(source.absolute(), track, now)


@lru_cache(maxsize=4096)
def cached_fingerprint(source: Path, track: int | None, _stamp: str) -> str:
    return fingerprint(source, track)


def is_same_video(source: Path, seen: KnownVideo, track: int | None = None) -> bool:
    """Tells whether `source` holds the bytes that were `seen`, whatever their path was then."""
    with suppress(OSError, InputError):
        return current_fingerprint(source, seen, track) == seen.fingerprint
    return False


def frame_rate(source: Path, track: int | None = None) -> float:
    if is_pictures(source):
        return DEFAULT_FPS
    from yolomg.video.files import video_file

    return video_file.frame_rate(source, track)


def rough_length(source: Path, track: int | None = None) -> int:
    """Returns roughly how many frames a video has, without decoding any, or 0 if it cannot be read."""
    with suppress(InputError, OSError):
        if is_pictures(source):
            return len(frame_files(source))
        from yolomg.video.files import video_file

        return video_file.rough_length(source, track)
    return 0


def pictures_in(source: Path, track: int | None = None) -> Iterator[Picture | None]:
    """Yields every frame, as far as the video can be read, with None for each that is lost to damage."""
    if not source.exists() and not is_pictures(source):
        raise InputError(f"{source}: no such file or folder.")
    if is_pictures(source):
        return frame_folder.play(source)
    from yolomg.video.files import video_file

    return video_file.play(source, track)


def play(source: Path, track: int | None = None) -> Iterator[Rgb]:
    """Yields every undamaged frame as upright RGB."""
    return of_one_size((picture.rgb() for picture in pictures_in(source, track) if picture), str(source))


def probe(source: Path, track: int | None = None) -> Timeline:
    """Returns the timeline after decoding no more than it must, so damage may remain to be found."""
    if is_pictures(source):
        return frame_folder.probe(source)
    from yolomg.video.files import video_file

    timeline = video_file.probe(source, track)
    return timeline if timeline.frames else scan(source, timeline)


def scan(source: Path, timeline: Timeline) -> Timeline:
    """Decodes every frame to complete a timeline. A damaged file is from then on read from its start."""
    sequencer = Sequencer(timeline.fps)
    frame_times = [shot.frame_times for shot in sequencer.of(pictures_in(source, timeline.reading.get("track")))]
    reading = timeline.reading | ({"lost": sequencer.lost} if sequencer.lost else {})
    if timeline.seekable and not sequencer.lost and sequencer.frames == timeline.frames:
        return replace(timeline, reading=reading, is_scanned=True)
    stamps = {time.number: time.seconds for times in frame_times for time in times}
    seconds = uneven_seconds([stamps.get(number) for number in range(sequencer.frames)], timeline.fps)
    timeline = replace(timeline, seekable=False, timestamps=[], keyframes=[])
    return replace(timeline, frames=sequencer.frames, reading=reading, seconds=seconds, is_scanned=True)


def read_pictures(source: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[tuple[int, Picture]]:
    """Yields the pictures with these numbers, which must ascend and include no lost frame."""
    if is_pictures(source):
        return zip(numbers, frame_folder.read(source, timeline, numbers), strict=True)
    from yolomg.video.files import video_file

    return zip(numbers, video_file.read(source, timeline, numbers), strict=True)


def read_frames(source: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[tuple[int, Rgb]]:
    frames = (picture.rgb() for _, picture in read_pictures(source, timeline, numbers))
    return zip(numbers, of_one_size(frames, str(source), (timeline.height, timeline.width)), strict=True)


def frames_at(recording: Recording, numbers: Sequence[int]) -> Iterator[tuple[int, Rgb]]:
    """Yields the undamaged frames among these ascending numbers. It seeks, unless the file is too damaged for that."""
    left = deque(numbers)
    with suppress(InputError):
        timeline = cached_timeline(recording, stamp(recording.path))
        lost = timeline.reading.get("lost", [])
        whole = [n for n in left if n < timeline.frames and not any(start <= n < stop for start, stop in lost)]
        for number, frame in read_frames(recording.path, timeline, whole) if whole else ():
            yield number, frame
            while left and left[0] <= number:
                left.popleft()
        return
    wanted = set(left)
    for number, picture in zip(range(max(wanted, default=-1) + 1), pictures_in(*recording), strict=False):
        if picture and number in wanted:
            yield number, picture.rgb()


@lru_cache(maxsize=4)
def cached_timeline(recording: Recording, _stamp: str) -> Timeline:
    return probe(*recording)


def read_for_cache(
    source: Path, timeline: Timeline, numbers: Sequence[int], lossless: bool
) -> Iterator[tuple[int, Rgb | Planes]]:
    """Yields these frames as YUV planes where JPEG can be made from those, and otherwise as RGB."""
    pictures = (picture for _, picture in read_pictures(source, timeline, numbers))
    frames = (picture.rgb() if lossless else picture.for_cache() for picture in pictures)
    return zip(numbers, of_one_size(frames, str(source), (timeline.height, timeline.width)), strict=True)


def require_size(shape: tuple[int, ...], first: tuple[int, ...], source: object) -> None:
    if shape[:2] != first[:2]:
        raise InputError(
            f"{source}: a frame is {shape[1]}×{shape[0]}, but the first is {first[1]}×{first[0]}. "
            "Split it into videos of one size each."
        )


def of_one_size(frames: Iterable[Frame], source: str, shape: tuple[int, ...] | None = None) -> Iterator[Frame]:
    for frame in frames:
        shape = shape or frame.shape
        require_size(frame.shape, shape, source)
        yield frame
