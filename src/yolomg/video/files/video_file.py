"""Reads video files with PyAV, so that frame i is the i-th frame played wherever decoding starts."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import av

from yolomg.core.errors import InputError
from yolomg.video.container import packets_of
from yolomg.video.files.decoding import FrameDecoder
from yolomg.video.files.opening import (
    HEADERS_ONLY,
    broken_file,
    has_made_up_times,
    has_no_timestamps,
    open_video,
    rate_of,
    tracks_in,
)
from yolomg.video.files.packets import checked_packets
from yolomg.video.files.truncation import declared_bytes
from yolomg.video.pixels.conversion import Converter, converter_for
from yolomg.video.pixels.pictures import Picture
from yolomg.video.timeline import NeedsFullScan, Timeline, check_size, uneven_seconds

SAMPLED_PACKETS = 120
RAW_CLOCKS = ("mpegts", "mpeg", "flv", "dhav")
"""These containers keep the sender's clock, which may start again after a reconnection."""


def require_whole(path: Path, stream: av.VideoStream) -> None:
    indexed = max((entry.pos + entry.size for entry in stream.index_entries), default=0)
    with path.open("rb") as file:
        declared, size = max(indexed, declared_bytes(file)), path.stat().st_size
    if declared > size:
        raise broken_file(path, f"cut off: it has {size:,} of at least {declared:,} bytes")


def frame_rate(path: Path, track: int | None) -> float:
    with open_video(path, track) as (container, stream):
        return rate_of(container, stream)


def rough_length(path: Path, track: int | None) -> int:
    """Returns roughly the number of frames, from the first packets' sizes if no header gives it."""
    with open_video(path, track, **HEADERS_ONLY) as (container, stream):
        stated = stream.frames or round(rate_of(container, stream) * (container.duration or 0) / av.time_base)
        if stated > 1:
            return stated
        with suppress(av.FFmpegError):
            sizes = [packet.size for packet in islice(packets_of(container, stream), SAMPLED_PACKETS) if packet.size]
            return round(path.stat().st_size * len(sizes) / max(sum(sizes), 1))
        return 1


def play(path: Path, track: int | None) -> Iterator[Picture | None]:
    """Yields every frame without using the index, and None for each lost one. A cut-off file raises at the end."""
    with open_video(path, track) as (container, stream):
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        packets = checked_packets(container, stream)
        converter, frames = converter_for(FrameDecoder(path, container, stream).frames(packets), stream)
        if not converter:
            require_whole(path, stream)
            raise broken_file(path, "holds no frames that can be decoded")
        is_timed = not has_made_up_times(container, stream) and not has_no_timestamps(container)
        for frame in frames:
            yield converter.picture(frame, frame.time if is_timed else None) if frame else None
        require_whole(path, stream)


class PacketHeader(NamedTuple):
    pts: int | None
    dts: int | None
    is_keyframe: bool


def probe(path: Path, track: int | None) -> Timeline:
    """Counts frames from the packets, since headers can be wrong, and refuses a file that is cut off.

    Where the packets do not tell, the timeline has no frames, and the video must be scanned.
    """
    headers: list[PacketHeader] = []
    others: dict[str, int | None] = {}
    if track is None:
        others = tracks_in(path)
        track = others.pop("")

    def noted(packet: av.Packet | None) -> av.Packet | None:
        if packet is None or packet.is_corrupt:
            headers.append(PacketHeader(None, None, False))
        elif packet.size and not packet.is_discard:
            headers.append(PacketHeader(packet.pts, packet.dts, packet.is_keyframe))
        return packet

    with open_video(path, track) as (container, stream):
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        require_whole(path, stream)
        packets = map(noted, checked_packets(container, stream))
        converter, frames = converter_for(FrameDecoder(path, container, stream).frames(packets), stream)
        if not converter:
            raise broken_file(path, "holds no frames that can be decoded")
        first = next(frames)
        height, width = converter(first or next(filter(None, frames))).shape[:2]
        deque(packets, maxlen=0)  # Notes the remaining headers without decoding.
        is_made_up = has_made_up_times(container, stream) or has_no_timestamps(container)
        clock = [header.dts for header in headers if header.dts is not None and container.format.name in RAW_CLOCKS]
        fps, tick = rate_of(container, stream), float(stream.time_base or 0)

    is_key = {header.pts: header.is_keyframe for header in headers if header.pts is not None}
    is_timed = not is_made_up and len(is_key) == len(headers) and first is not None and first.pts in is_key
    restarts = is_timed and any(later < earlier for earlier, later in pairwise(clock))
    reading = converter.reading | ({"restarts": True} if restarts else {}) | ({} if track is None else {"track": track})
    timeline = Timeline(
        0, width, height, fps, False, reading=reading, other_tracks=others, matrix=converter.matrix.tolist()
    )
    if restarts or not is_timed or first is None or first.pts is None:
        return timeline
    if first.format.has_palette:  # The palette comes only with the first packet, so a seek would give black frames.
        return timeline
    timestamps = sorted(pts for pts in is_key if pts >= first.pts)
    keyframes = [number for number, pts in enumerate(timestamps) if is_key[pts]]
    seconds = uneven_seconds([stamp * tick for stamp in timestamps], fps)
    return replace(
        timeline, frames=len(timestamps), seekable=True, timestamps=timestamps, keyframes=keyframes, seconds=seconds
    )


def read_from(path: Path, timeline: Timeline, wanted: deque[int], start: int) -> Iterator[av.VideoFrame]:
    """Decodes from keyframe `start` and takes frames off `wanted`, until none is left or seeking would be quicker."""
    number = start
    with open_video(path, timeline.reading.get("track")) as (container, stream):
        if start:
            container.seek(timeline.timestamps[start], stream=stream)
        for frame in FrameDecoder(path, container, stream).frames(checked_packets(container, stream, not start)):
            if timeline.seekable and frame and frame.pts is not None and frame.pts < timeline.timestamps[start]:
                continue
            if timeline.seekable and not (frame and frame.pts == timeline.timestamps[number]):
                break
            if number == wanted[0]:
                if not frame:
                    break
                yield frame
                wanted.popleft()
                if not wanted or timeline.keyframe_before(wanted[0]) > number + 32:
                    return
            number += 1
    raise NeedsFullScan(f"{path}: damaged: frame {number} of {timeline.frames} does not decode.")


def read_decoded(path: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[av.VideoFrame]:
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


def read(path: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[Picture]:
    return map(Converter(timeline.reading, timeline.matrix).picture, read_decoded(path, timeline, numbers))
