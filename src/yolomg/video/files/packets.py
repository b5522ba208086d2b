"""Reads a file's packets, and notices those that damage has made vanish, which FFmpeg passes over without a word."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer

from yolomg.video.container import packets_of
from yolomg.video.files.opening import open_video, rate_of

Packets = Iterator[av.Packet | None]
"""None stands where some are missing."""
MOST_READ_ERRORS = 100
"""In a row."""
MOST_BYTES_BETWEEN = {"matroska": 512, "flv": 32, "mxf": -1}
"""From one packet to the next. A gap in time is a loss only if more lie between, since the rate may be variable."""
TS_PACKET_BYTES = (188, 192)
"""M2TS has four more before each header."""
LONGEST_LOSS_SECONDS = 60
"""A longer gap in the timestamps is a jump of the clock."""


def kind_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def readable_packets(container: InputContainer) -> Packets:
    """Of all streams. None stands for bytes that made no packet."""
    errors = 0
    while True:
        try:
            for packet in packets_of(container):
                errors = 0
                yield packet
            return
        except av.InvalidDataError:
            if (errors := errors + 1) > MOST_READ_ERRORS:
                raise
            yield None


def packets_with_gaps(container: InputContainer, stream: av.VideoStream) -> Packets:
    most_bytes, frame_seconds = MOST_BYTES_BETWEEN.get(kind_of(container)), 1 / rate_of(container, stream)
    start = end = latest = None
    has_passed_bytes = False
    for packet in readable_packets(container):
        if packet is not None and most_bytes is not None and packet.pos is not None:
            has_passed_bytes |= end is not None and packet.pos > end + most_bytes
            start, end = packet.pos, (end if end and packet.pos == start else packet.pos) + packet.size
            stamp = packet.pts if kind_of(container) == "matroska" else packet.dts  # Matroska stores no other.
            if packet.stream is stream and stamp is not None:
                seconds = float(stamp * (stream.time_base or 0))
                if has_passed_bytes and latest is not None and seconds > latest + 1.5 * frame_seconds:
                    yield None
                latest, has_passed_bytes = max(seconds, latest or seconds), False
        if packet is None or packet.stream is stream:
            yield packet


def counts_anew(keyframe: av.Packet, path: Path) -> bool:
    """Whether the continuity counters of its first MPEG-TS packet, and of the table before that, are both 0."""
    for size in TS_PACKET_BYTES:
        with path.open("rb") as file:
            file.seek(max((keyframe.pos or 0) - TS_PACKET_BYTES[0], 0))
            headers = file.read(size + 4)
        if headers[::size] == b"GG":
            return not any(counter & 15 for counter in headers[3::size])
    return False


def across_joins(packets: Packets, container: InputContainer, stream: av.VideoStream, path: Path | None) -> Packets:
    """Where two MPEG-TS recordings were joined, FFmpeg marks a sound packet just before the second one's start.

    It does the same where frames were lost just before a keyframe. Then the clock has a gap, and the counter runs on.
    """
    for packet in packets:
        following = list(islice(packets, 2)) if packet is not None and packet.is_corrupt else []
        near = [one for one in (packet, *following) if one is not None]
        if kind_of(container) == "mpegts" and (keyframes := [one for one in near[1:] if one.is_keyframe]):
            seconds = [float(one.dts * (stream.time_base or 0)) for one in near if one.dts is not None]
            has_gap = any(1.5 / rate_of(container, stream) < b - a < LONGEST_LOSS_SECONDS for a, b in pairwise(seconds))
            if not has_gap or not path or any(counts_anew(one, path) for one in keyframes):
                for one in near:
                    one.is_corrupt = False
        yield from (packet, *following)


def first_listed_keyframe(path: Path, stream: av.VideoStream) -> int | None:
    """Its timestamp in a Matroska file's index, which FFmpeg reads only in order to seek."""
    with open_video(path) as (container, _), suppress(av.FFmpegError):
        container.seek(0)
        return next((entry.timestamp for entry in container.streams[stream.index].index_entries), None)
    return None


def with_first_keyframe(packets: Packets, path: Path, container: InputContainer, stream: av.VideoStream) -> Packets:
    """A recording that was split begins without one too. But where the index lists one, it is damaged."""
    for first in islice(packets, 1):
        if first is not None and kind_of(container) == "mov" and not first.is_keyframe:
            first.is_keyframe = first.is_corrupt = any(entry.is_keyframe for entry in islice(stream.index_entries, 1))
        elif first is not None and kind_of(container) == "matroska" and first.pts:
            listed = first_listed_keyframe(path, stream)
            if listed is not None and listed < first.pts:
                missing = av.Packet(b"\0")
                missing.pts, missing.is_keyframe, missing.is_corrupt = listed, True, True
                yield missing
        yield first
    yield from packets


def checked_packets(container: InputContainer, stream: av.VideoStream, at_start: bool = True) -> Packets:
    packets = across_joins(packets_with_gaps(container, stream), container, stream, path := Path(container.name))
    return with_first_keyframe(packets, path, container, stream) if at_start else packets
