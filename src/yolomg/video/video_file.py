"""Decodes video files with PyAV, so that frame i is the i-th frame played wherever decoding starts."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from yolomg.core.arrays import Rgb
from yolomg.core.errors import InputError
from yolomg.video.timeline import DEFAULT_FPS, MAX_SIDE, Timeline, check_size
from yolomg.video.truncation import declared_bytes

CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,h264,hevc"
"""Not playlists, which would make FFmpeg open other files or addresses."""


def broken(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Replace the file or leave it out, then run again.")


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"format_whitelist": CONTAINERS, "max_pixels": str(MAX_SIDE**2)}
    try:
        container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise broken(path, f"not a video, or cut off before its index ({error.strerror})") from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise broken(path, "holds no video that can be decoded")
        # One thread, as the build runs a decoder on every core. Damage raises instead of being painted over.
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"err_detect": "explode"}
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise broken(path, f"damaged ({error.strerror})") from None


def upright(frame: av.VideoFrame, converter: VideoReformatter) -> Rgb:
    rgb = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))


def decoded(path: Path, packets: Iterable[av.Packet], stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """From the first keyframe on: a recording that was split may begin with packets that cannot be shown."""
    for packet in dropwhile(lambda packet: not packet.is_keyframe, packets):
        for frame in stream.decode(packet):
            if frame.is_corrupt:
                raise broken(path, f"damaged at {frame.time or 0:.1f} s")
            yield frame


def require_whole(path: Path, stream: av.VideoStream) -> None:
    indexed = max((entry.pos + entry.size for entry in stream.index_entries), default=0)
    declared, size = max(indexed, declared_bytes(path)), path.stat().st_size
    if declared > size:
        raise broken(path, f"cut off: it has {size:,} of at least {declared:,} bytes")


def frame_rate(path: Path) -> float:
    with open_video(path) as (_, stream):
        return float(stream.average_rate or DEFAULT_FPS)


def play(path: Path) -> Iterator[Rgb]:
    """Every frame in one pass, with no index. Damage raises only after the frames that come before it."""
    converter, frame = VideoReformatter(), None
    with open_video(path) as (container, stream):
        check_size(path, stream.width, stream.height)
        for frame in decoded(path, container.demux(stream), stream):
            yield upright(frame, converter)
        require_whole(path, stream)
    if frame is None:
        raise broken(path, "holds no frames")


def probe(path: Path) -> Timeline:
    """Count frames from the packets, since headers can be wrong, and refuse a file that is cut off."""
    is_key: dict[int | None, bool] = {}
    count = 0

    def noted(packet: av.Packet) -> av.Packet:
        nonlocal count
        if packet.is_corrupt:
            raise broken(path, "damaged or cut off: a packet is incomplete")
        if packet.size and not packet.is_discard:
            is_key[packet.pts], count = packet.is_keyframe, count + 1
        return packet

    with open_video(path) as (container, stream):
        check_size(path, stream.width, stream.height)
        require_whole(path, stream)
        packets = map(noted, container.demux(stream))
        if (first := next(decoded(path, packets, stream), None)) is None:
            raise broken(path, "holds no frames")
        height, width = upright(first, VideoReformatter()).shape[:2]
        deque(packets, maxlen=0)
        # AVI has no presentation times, so with B-frames the ones that FFmpeg makes up are out of order.
        reordered_avi = container.format.name == "avi" and stream.codec_context.has_b_frames
        fps = float(stream.average_rate or DEFAULT_FPS)
    times = {pts for pts in is_key if pts is not None}
    if reordered_avi or len(times) < count or first.pts is None or first.pts not in times:
        with open_video(path) as (container, stream):
            frames = sum(1 for _ in decoded(path, container.demux(stream), stream))
        return Timeline(frames, width, height, fps, seekable=False)
    timestamps = sorted(pts for pts in times if pts >= first.pts)
    keyframes = [number for number, pts in enumerate(timestamps) if is_key[pts]]
    return Timeline(len(timestamps), width, height, fps, True, timestamps, keyframes)


def read_from(path: Path, timeline: Timeline, wanted: deque[int], start: int) -> Iterator[Rgb]:
    """Decode from keyframe `start`, taking frames off `wanted`, until it is empty or seeking is quicker."""
    converter, number = VideoReformatter(), start
    with open_video(path) as (container, stream):
        if start:
            container.seek(timeline.timestamps[start], stream=stream)
        for frame in decoded(path, container.demux(stream), stream):
            if timeline.seekable and frame.pts != timeline.timestamps[number]:
                if frame.pts is not None and frame.pts < timeline.timestamps[start]:
                    continue
                break
            if number == wanted[0]:
                yield upright(frame, converter)
                wanted.popleft()
                if not wanted or timeline.keyframe_before(wanted[0]) > number + 32:
                    return
            number += 1
    raise broken(path, f"damaged: frame {number} of {timeline.frames} does not decode")


def read(path: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[Rgb]:
    wanted = deque(numbers)
    while wanted:
        start = timeline.keyframe_before(wanted[0])
        # Not every frame marked as a keyframe is a clean start, so try the one before, then the beginning.
        for attempt in filter(None, (start, timeline.keyframe_before(start - 1))):
            with suppress(InputError):
                yield from read_from(path, timeline, wanted, attempt)
                break
        else:
            yield from read_from(path, timeline, wanted, 0)
