"""Finds damage in an MPEG-TS file from the headers of its cells, which are the 188-byte packets that carry the frames.

FFmpeg's own mark does not serve. It is often missing after zeroed bytes, and it is set where recordings were joined.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from yolomg.core.errors import InputError

SYNC = 0x47
LAYOUTS = ((188, 0), (192, 4), (204, 0))
"""Each pair is a cell's size and the bytes before its header: in plain MPEG-TS, in M2TS, and with error correction."""
LONGEST_LOSS_SECONDS = 60
"""A longer gap in the timestamps is a jump of the clock."""


def cell_headers(file: BinaryIO, start: int, end: int) -> np.ndarray | None:
    """Returns the (N, 4) headers of the cells that begin from `start` to `end`, or None if one is not in its place."""
    file.seek(start)
    content = np.frombuffer(file.read(end - start + 8), np.uint8)
    for size, lead in LAYOUTS:
        starts = np.arange(lead, len(content) - 3, size)
        if (end - start) % size == 0 and (content[starts] == SYNC).all():
            return content[starts[:, None] + np.arange(4)].astype(int)
    return None


def lacks_cells(headers: np.ndarray, has_gap: bool, ends_at_keyframe: bool) -> bool:
    """Tells whether the video's continuity counter skips, in the cells from one frame's first to the next one's.

    It may do so at a keyframe where two recordings were joined. Then no time is missing, or all counters start at 0.
    """
    stream_ids, counters = (headers[:, 1] & 31) << 8 | headers[:, 2], headers[:, 3] & 15
    has_payload = headers[:, 3] & 16 > 0
    skips = np.diff(counters[has_payload & (stream_ids == stream_ids[0])]) % 16 > 1
    may_be_a_join = ends_at_keyframe and not (has_gap and counters[-2:].any())
    return bool(skips[: -1 if may_be_a_join else None].any())


def is_damaged(packet: av.Packet, following: av.Packet, file: BinaryIO, fps: float) -> bool:
    """Tells whether video is missing between the starts of two packets that lie one after the other in the file."""
    start, end = packet.pos or 0, following.pos or 0
    ticks = 0 if packet.dts is None or following.dts is None else following.dts - packet.dts
    has_gap = 1.5 / fps < ticks * packet.time_base < LONGEST_LOSS_SECONDS
    if (headers := cell_headers(file, start, end)) is not None:
        return lacks_cells(headers, has_gap, following.is_keyframe)
    # Bytes that were added between the cells, as a recorder's own notes are, cost nothing.
    is_overwritten = any((end - start) % size == 0 for size, _ in LAYOUTS)
    return is_overwritten or has_gap or packet.is_corrupt


def with_damage_marked(packets: Iterable[av.Packet | None], path: Path, fps: float) -> Iterator[av.Packet]:
    """Gives the packets with `is_corrupt` set anew. Those without a position of their own go with the one before."""
    held: list[av.Packet] = []
    with path.open("rb") as file:
        for packet in packets:
            if packet is None:  # The cells show what such bytes have cost.
                continue
            if held and packet.pos is not None and packet.pos > (held[0].pos or 0):
                held[0].is_corrupt = is_damaged(held[0], packet, file, fps)
                yield from held[:1] if held[0].is_corrupt else held
                held = []
            held.append(packet)
    yield from held


def unnumbered(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: {cause}, so its frames cannot be numbered. To count only the whole ones, "
        "copy it with `ffmpeg -i FILE -c copy NEW.mp4`. Earlier labels will not fit that copy."
    )


def require_intact_start(path: Path, first: av.Packet) -> None:
    """Refuses a file whose first keyframe fell to damage, since nothing tells how many frames went with it."""
    start = first.pos or 0
    with path.open("rb") as file:
        is_intact = any(cell_headers(file, start % size, start) is not None for size, _ in LAYOUTS)
    if not first.is_keyframe and (first.is_corrupt or not is_intact):
        raise unnumbered(path, "damaged at its start")
