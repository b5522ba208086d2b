"""A video as the pipeline sees it, whether it is a file or a folder of frames."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from yolomg.core.arrays import Rgb
from yolomg.core.errors import InputError
from yolomg.video.discover import frame_files, is_pictures
from yolomg.video.files import frame_folder
from yolomg.video.pixels.planes import Planes
from yolomg.video.pixels.thermal import as_rgb, to_rgb
from yolomg.video.timeline import DEFAULT_FPS, Timeline

Frame = TypeVar("Frame", bound=Rgb | Planes)


def files_of(source: Path) -> list[Path]:
    return frame_files(source) if is_pictures(source) else [source]


def stamp(source: Path) -> str:
    """Changes whenever the content may have. The change time catches copies that keep the old date."""
    states = [(file.name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files_of(source) for s in [file.stat()]]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def fingerprint(source: Path) -> str:
    """Depends on the content alone, so that a touched or moved video keeps its place in the cache."""
    digest = hashlib.sha256()
    for file in files_of(source):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def probe(source: Path) -> Timeline:
    if is_pictures(source):
        return frame_folder.probe(source)
    from yolomg.video.files import video_file  # Folders of frames need no PyAV.

    return video_file.probe(source)


def read_frames(source: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[tuple[int, Rgb]]:
    """The upright RGB frames with these ascending numbers."""
    if is_pictures(source):
        frames = frame_folder.read(source, numbers)
    else:
        from yolomg.video.files import video_file

        frames = video_file.read(source, timeline, numbers)
    shown = (to_rgb(frame, timeline.reading.get("tone")) for frame in frames)
    return zip(numbers, of_one_size(shown, str(source), (timeline.height, timeline.width)), strict=True)


def read_for_cache(
    source: Path, timeline: Timeline, numbers: Sequence[int], lossless: bool
) -> Iterator[tuple[int, Rgb | Planes]]:
    """Like `read_frames`, with planes where JPEG can be made from them."""
    if lossless or is_pictures(source):
        return read_frames(source, timeline, numbers)
    from yolomg.video.files import video_file

    frames = video_file.read_planes(source, timeline, numbers)
    shown = (frame if isinstance(frame, Planes) else to_rgb(frame, timeline.reading.get("tone")) for frame in frames)
    return zip(numbers, of_one_size(shown, str(source), (timeline.height, timeline.width)), strict=True)


def of_one_size(frames: Iterable[Frame], source: str, shape: tuple[int, ...] | None = None) -> Iterator[Frame]:
    for frame in frames:
        if frame.shape[:2] != (shape := shape or frame.shape[:2]):
            raise InputError(
                f"{source}: a frame is {frame.shape[1]}×{frame.shape[0]}, but the first is {shape[1]}×{shape[0]}. "
                "Split it into videos of one size each."
            )
        yield frame


def play(source: Path, note_stamp: Callable[[float | None], None] = lambda _: None) -> Iterator[Rgb]:
    """Every upright RGB frame, as far as they can be read. `note_stamp` first hears a file's timestamp for each."""
    if not source.exists() and not is_pictures(source):
        raise InputError(f"{source}: no such file or folder.")
    if is_pictures(source):
        return of_one_size(as_rgb(frame_folder.play(source)), str(source))
    from yolomg.video.files import video_file

    return of_one_size(as_rgb(video_file.play(source, note_stamp)), str(source))


def frame_rate(source: Path) -> float:
    if is_pictures(source):
        return DEFAULT_FPS
    from yolomg.video.files import video_file

    return video_file.frame_rate(source)
