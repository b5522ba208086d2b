"""Identifies a video file by its coded pictures, which renaming and `ffmpeg -c copy` leave as they are."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext

from yolomg.video.files.opening import HEADERS_ONLY, has_one_track, open_video
from yolomg.video.files.packets import checked_packets

START_CODE = b"\0\0\1"
IS_PICTURE = {"h264": lambda header: 1 <= header & 0x1F <= 5, "hevc": lambda header: header >> 1 < 32}
"""These tell from a NAL unit's first byte whether it holds a picture.

Containers frame the units differently, and add or move all the other units.
"""
PICTURE_START = {"mpeg4": START_CODE + b"\xb6", "mpeg2video": START_CODE + b"\0", "mpeg1video": START_CODE + b"\0"}
"""A coded picture starts with these bytes. Some containers repeat the stream's headers before them."""


def coded_pictures(path: Path, track: int | None) -> Iterator[bytes]:
    with open_video(path, track, **(HEADERS_ONLY if has_one_track(path) else {})) as (container, stream):
        codec = stream.codec_context.name
        packets = (packet for packet in checked_packets(container, stream) if packet is not None and packet.size)
        if codec in IS_PICTURE:
            with_start_codes = BitStreamFilterContext(f"{codec}_mp4toannexb", stream)
            for packet in packets:
                units = []
                with suppress(av.FFmpegError):  # A damaged packet.
                    units = b"".join(map(bytes, with_start_codes.filter(packet))).split(START_CODE)[1:]
                yield from (unit.rstrip(b"\0") for unit in units if unit and IS_PICTURE[codec](unit[0]))
        else:
            for content in map(bytes, packets):
                start = max(content.find(PICTURE_START.get(codec, b"")), 0)
                yield content[start:]


def footage_of(path: Path, track: int | None = None) -> str:
    """Returns a digest of a video's coded pictures, which is the same in any container."""
    digest = hashlib.sha256()
    for picture in coded_pictures(path, track):
        digest.update(picture)
    return digest.hexdigest()[:16]
