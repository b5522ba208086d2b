"""Opens a video file at one of its video tracks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import cast

import av
from av.container import InputContainer

from yolomg.core.errors import InputError
from yolomg.video.container import open_container, packets_of
from yolomg.video.discover import FURTHER_TRACK
from yolomg.video.timeline import DEFAULT_FPS

CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,dhav,dv,ogg,h264,hevc,mjpeg,jpeg_pipe,mpegvideo,m4v,yuv4mpegpipe"
"""Only these formats are opened. Playlists are not, since they would make FFmpeg open other files or addresses."""
PACKETS_TO_SEE, FEWEST_PACKETS = 600, 3
"""A track is a thumbnail if it has fewer than `FEWEST_PACKETS` of the file's first `PACKETS_TO_SEE` video packets."""
SLOWEST_CLOCK_HZ = 1000
"""Where FFmpeg cannot guess a frame rate, it gives that of the timestamps' clock, which is at least this."""
HEADERS_ONLY = {"skip_frame": "all"}
"""Opening a file decodes its first frames, which takes up to 100 ms at 1080p, unless it is given this setting.

It then learns nothing of the pixels or of B-frames, and may choose another of several video tracks.
"""


def broken_file(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Replace the file or leave it out, then run again.")


@contextmanager
def open_video(
    path: Path, track: int | None = None, **settings: str
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Opens the video track with this index, or the one that a player would choose if `track` is None."""
    try:
        container = open_container(str(path.absolute()), {"format_whitelist": CONTAINERS} | settings)
    except av.FFmpegError as error:
        if isinstance(error, PermissionError):
            raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
        raise broken_file(path, f"not a video, or cut off before its index ({error.strerror})") from None
    with container:
        tracks = container.streams.video
        stream = container.streams.best("video") if track is None else next(iter(tracks[track:]), None)
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise broken_file(path, "holds no video that can be decoded")
        # One thread, as the build runs a decoder on every core.
        stream.codec_context.thread_count = 1
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise broken_file(path, f"damaged ({error.strerror})") from None


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def has_no_timestamps(container: InputContainer) -> bool:
    return bool(container.format.flags & cast(int, av.format.Flags.no_timestamps.value))  # The stubs make it an enum.


def has_made_up_times(container: InputContainer, stream: av.VideoStream) -> bool:
    """Tells whether this is an AVI with B-frames, whose presentation times FFmpeg makes up, and out of order."""
    return container.format.name == "avi" and bool(stream.codec_context.has_b_frames)


def rate_of(container: InputContainer, stream: av.VideoStream) -> float:
    """Returns the frame rate, which is FFmpeg's average wherever that can be trusted.

    For a raw stream or DV, the average is a constant. For video that was copied into an AVI, it counts empty chunks.
    """
    stated = stream.codec_context.framerate if has_no_timestamps(container) or container.format.name == "dv" else None
    if has_made_up_times(container, stream):
        stated = min(filter(None, (stream.guessed_rate, stream.average_rate)), default=None)
    guessed = stream.guessed_rate if (stream.guessed_rate or 0) < SLOWEST_CLOCK_HZ else None
    return float(stated or stream.average_rate or guessed or DEFAULT_FPS)


def has_one_track(path: Path) -> bool:
    with open_video(path, None, **HEADERS_ONLY) as (container, _):
        return len(container.streams.video) == 1


def tracks_in(path: Path) -> dict[str, int | None]:
    """Returns a file's video tracks by the ending that each adds to its name, the main one first, and no thumbnails."""
    if has_one_track(path):
        return {"": None}
    with open_video(path) as (container, stream):
        streams = list(container.streams.video)[: len(ascii_lowercase)]
        counts = Counter(p.stream.index for p in islice(packets_of(container, *streams), PACKETS_TO_SEE) if p.size)
        stills = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
        real = [
            track
            for track, one in enumerate(streams)
            if one.codec_context and not one.disposition & stills and counts[one.index] >= FEWEST_PACKETS
        ]
        chosen = next((track for track in real if streams[track].index == stream.index), None)
    main = next(iter(real), None) if chosen is None else chosen
    others = {FURTHER_TRACK + ascii_lowercase[track]: track for track in real if track != main}
    return {"": main if chosen is None else None, **others}
