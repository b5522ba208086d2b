"""Reads a file's packets, and notices those that damage has made vanish, which FFmpeg passes over without a word."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from yolomg.video.container import packets_of
from yolomg.video.files.opening import format_of, open_video, rate_of
from yolomg.video.files.transport_stream import require_intact_start, with_damage_marked

Packets = Iterator[av.Packet | None]
"""In a stream of packets, None stands where some are missing."""
MOST_READ_ERRORS = 100
"""Reading gives up after this many errors in a row."""
MOST_BYTES_BETWEEN = {"matroska": 512, "flv": 32, "mxf": -1}
"""Each container puts at most this many bytes between two packets.

A gap in time is a loss only if more lie between them, since the frame rate may be variable.
"""
AVI_HEADER_BYTES = 8
"""The header of a chunk lies between the position that an AVI's index gives and the packet."""


def readable_packets(container: InputContainer) -> Packets:
    """Yields the packets of all streams, with None for bytes that made no packet."""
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
    """Yields a stream's packets, with None wherever bytes were unreadable, or both bytes and time were skipped."""
    most_bytes, frame_seconds = MOST_BYTES_BETWEEN.get(format_of(container)), 1 / rate_of(container, stream)
    start = end = latest = None
    has_passed_bytes = False
    for packet in readable_packets(container):
        if packet is not None and most_bytes is not None and packet.pos is not None:
            has_passed_bytes |= end is not None and packet.pos > end + most_bytes
            first_byte = end if end and packet.pos == start else packet.pos  # Packets may share one block.
            start, end = packet.pos, first_byte + packet.size
            stamp = packet.pts if format_of(container) == "matroska" else packet.dts  # Matroska stores no other.
            if packet.stream is stream and stamp is not None:
                seconds = float(stamp * (stream.time_base or 0))
                if has_passed_bytes and latest is not None and seconds > latest + 1.5 * frame_seconds:
                    yield None
                latest, has_passed_bytes = max(seconds, latest or seconds), False
        if packet is None or packet.stream is stream:
            yield packet


def corrupt_placeholder(pts: int, is_keyframe: bool = False) -> av.Packet:
    """Returns a corrupt packet to take the place of one that the file's index lists, but that has vanished."""
    packet = av.Packet(b"\0")
    packet.pts, packet.is_keyframe, packet.is_corrupt = pts, is_keyframe, True
    return packet


def as_indexed(packets: Packets, stream: av.VideoStream, at_start: bool) -> Packets:
    """Restores the count of an AVI's frames from its index, since FFmpeg stamps only those that it finds, in turn."""
    index = [(entry.pos, entry.timestamp, entry.is_keyframe) for entry in stream.index_entries]
    rows = {pos + AVI_HEADER_BYTES: row for row, (pos, _, _) in enumerate(index)}
    expected, shift = 0 if at_start else len(index), 0
    for packet in packets:
        if packet is not None and packet.dts is not None:
            if (row := rows.get(packet.pos or 0)) is not None:
                yield from (corrupt_placeholder(pts, is_keyframe) for _, pts, is_keyframe in index[expected:row])
                shift = index[row][1] - packet.dts if shift or row > expected else 0
            expected = len(index) if row is None else row + 1
            packet.pts, packet.dts = None if packet.pts is None else packet.pts + shift, packet.dts + shift
        yield packet


def with_joins_unmarked(packets: Packets, container: InputContainer) -> Packets:
    """Clears the marks that FFmpeg sets on intact packets where two MPEG-TS recordings were joined.

    This is for a pipe or a download, whose bytes cannot be read again to tell a join from damage.
    """
    for packet in packets:
        following = list(islice(packets, 2)) if packet is not None and packet.is_corrupt else []
        near = [one for one in (packet, *following) if one is not None]
        if format_of(container) == "mpegts" and any(one.is_keyframe for one in near[1:]):
            for one in near:
                one.is_corrupt = False
        yield from (packet, *following)


def first_listed_keyframe(path: Path, stream: av.VideoStream) -> int | None:
    """Returns the first keyframe's timestamp in a Matroska file's index, which FFmpeg reads only in order to seek."""
    with open_video(path) as (container, _), suppress(av.FFmpegError):
        container.seek(0)
        return next((entry.timestamp for entry in container.streams[stream.index].index_entries), None)
    return None


def with_first_keyframe(packets: Packets, path: Path, container: InputContainer, stream: av.VideoStream) -> Packets:
    """Marks the first keyframe as damaged if the index lists one that the packets lack.

    A missing keyframe alone is no damage, since a recording that was split begins without one too.
    """
    for first in islice(packets, 1):
        if first is not None and format_of(container) == "mov" and not first.is_keyframe:
            first.is_keyframe = first.is_corrupt = any(entry.is_keyframe for entry in islice(stream.index_entries, 1))
        elif first is not None and format_of(container) == "matroska" and (first.pts or not first.is_keyframe):
            listed = first_listed_keyframe(path, stream)
            if listed is not None and listed < (first.pts or 0):
                yield corrupt_placeholder(listed, is_keyframe=True)
            elif listed == first.pts and not first.is_keyframe:
                first.is_keyframe = first.is_corrupt = True
        elif first is not None and format_of(container) == "mpegts":
            require_intact_start(path, first)
        yield first
    yield from packets


def checked_packets(container: InputContainer, stream: av.VideoStream, at_start: bool = True) -> Packets:
    """Yields a stream's packets with all damage marked, by the checks that its container allows."""
    packets, path = packets_with_gaps(container, stream), Path(container.name)
    if format_of(container) == "mpegts":
        packets = with_damage_marked(packets, path, rate_of(container, stream))
    elif format_of(container) == "avi":
        packets = as_indexed(packets, stream, at_start)
    return with_first_keyframe(packets, path, container, stream) if at_start else packets
