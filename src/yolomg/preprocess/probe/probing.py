"""Finds out what a video is: its bytes, its footage and its frames, and whether the cache already holds them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from yolomg.cache.format.array import StoredArray
from yolomg.cache.format.layout import FRAMES, Layout, SourceFolder
from yolomg.cache.format.schema import ClipRecord, ProbeRecord
from yolomg.cache.format.tiles import Tiling, encode_image
from yolomg.core.arrays import Rgb
from yolomg.core.errors import InputError
from yolomg.core.version import digest_of
from yolomg.video.pixels.planes import Planes, for_storing
from yolomg.video.source import current_fingerprint, probe, read_for_cache, scan, stamp
from yolomg.video.stretches import mask_of
from yolomg.video.timeline import Timeline

READER_VERSION = 5
"""Raise this version when probing changes, so that the next build probes every video again and mends any misreading."""
GUESSES = {"palette", "repeats"}
"""These keys of a reading come only from the guesses of an earlier release."""


class Video(NamedTuple):
    name: str
    path: Path
    stamp: str
    fingerprint: str
    timeline: Timeline
    footage: str = ""
    stored_as: str = ""
    track: int | None = None
    """The number of the video track, if it is one of a file's further ones. Each is a video of its own."""

    @property
    def source(self) -> str:
        """The name of the folder of the video's arrays. The same bytes, read in another way, get another."""
        reading = self.timeline.reading
        return self.stored_as or (digest_of([self.fingerprint, reading]) if reading else self.fingerprint)

    @property
    def identities(self) -> set[str]:
        return {self.source, self.fingerprint, self.footage}

    @property
    def shape(self) -> dict[str, int]:
        return {key: getattr(self.timeline, key) for key in ("frames", "width", "height")}

    def to_record(self) -> ProbeRecord:
        known_by = {"stamp": self.stamp, "fingerprint": self.fingerprint, "footage": self.footage}
        return ProbeRecord(reader=READER_VERSION, **known_by, timeline=asdict(self.timeline))


def is_unchanged(path: Path, known: ProbeRecord | None) -> bool:
    """Says whether the earlier probe `known` was made by this reader, and of the file as it stands."""
    with suppress(OSError, InputError):
        return bool(known and known.reader == READER_VERSION and known.stamp == stamp(path))
    return False


def probe_video(name: str, path: Path, known: ProbeRecord | None, track: int | None = None) -> Video:
    """Reads the whole file, unless it is unchanged. One in which an earlier reader met damage is also scanned."""
    try:
        now = stamp(path)
        content = current_fingerprint(path, known, track)
        if known and known.fingerprint == content and known.reader == READER_VERSION:
            return Video(name, path, now, content, Timeline(**known.timeline), known.footage, track=track)
        timeline = probe(path, track)
        had_damage = known and known.fingerprint == content and "lost" in known.timeline.get("reading", {})
        if had_damage and not timeline.is_scanned:
            timeline = scan(path, timeline)
        timeline = Timeline(**json.loads(json.dumps(asdict(timeline))))  # As a later build will read it back.
        if not path.is_file():
            return Video(name, path, now, content, timeline, content)
        from yolomg.video.files.footage import footage_of  # Folders of frames need no PyAV.

        return Video(name, path, now, content, timeline, footage_of(path, timeline.reading.get("track")), track=track)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def scan_video(video: Video) -> Video:
    timeline = scan(video.path, video.timeline)
    return video._replace(timeline=timeline, stored_as=video.stored_as * (timeline.reading == video.timeline.reading))


def encodings(frame: Rgb | Planes, tiling: Tiling) -> Iterator[list[bytes]]:
    """Yields the tiles that a build may have stored for this frame. Releases up to 0.2 made them all from RGB."""
    yield encode_image(for_storing(frame), tiling)
    if isinstance(frame, Planes):
        yield encode_image(frame.rgb, tiling)


def gives_stored_frames(video: Video, layout: Layout, source: SourceFolder, most: int | None) -> bool:
    """Says whether the first `most` stored frames, or all, are exactly what building this video would store."""
    with suppress(InputError):
        stored = StoredArray(source.folders(FRAMES)[0], layout.store)
        is_lost = mask_of(video.timeline.reading.get("lost", []), stored.tiling.frames)
        numbers = [n for n in range(0, stored.tiling.frames, stored.tiling.stride) if not is_lost[n]][:most]
        frames = read_for_cache(video.path, video.timeline, numbers, layout.lossless)
        return all(stored.tiles(number) in encodings(frame, stored.tiling) for number, frame in frames)
    return False


def with_stored_guesses(video: Video, cached: ClipRecord) -> Video:
    """Returns the video with what an earlier release guessed of its footage, since the cached arrays rest on that.

    That release also guessed `fields` for video that is not marked as interlaced.
    """
    read = video.timeline.reading
    stored = {key: value for key, value in cached.reading.items() if key in {*GUESSES, "fields", *read}}
    return video._replace(timeline=replace(video.timeline, reading=stored | read))


def recognise(video: Video, layout: Layout, name: str, cached: ClipRecord) -> Video | None:
    """Returns the video if it is the footage cached as `name`. It shares those arrays if its frames are equal."""
    same_bytes = video.fingerprint in (cached.source, cached.fingerprint)
    same_footage = same_bytes or video.footage == cached.footage
    if same_footage and video.shape == cached.shape:
        video = with_stored_guesses(video, cached)
    if video.shape != cached.shape or video.timeline.reading != cached.reading:
        if video.source == cached.source:  # An older reader found other frames in these bytes.
            return video._replace(stored_as=digest_of([video.source, video.shape]))
        return video if same_footage else None
    source = layout.source(name, cached.source)
    if same_footage:  # Another container may turn or colour the same pictures in another way.
        same_frames = same_bytes or gives_stored_frames(video, layout, source, 1)
    else:  # Version 1 did not record footage.
        same_frames = not cached.footage and video.path.is_file() and gives_stored_frames(video, layout, source, None)
    if same_frames:
        return video._replace(stored_as=cached.source)
    return video if same_footage else None
