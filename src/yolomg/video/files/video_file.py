"""Decodes video files with PyAV, so that frame i is the i-th frame played wherever decoding starts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from yolomg.core.errors import InputError
from yolomg.video.container import open_container, packets_of
from yolomg.video.files.truncation import declared_bytes
from yolomg.video.pixels.colours import require_known_matrix
from yolomg.video.pixels.conversion import Converter, converted, is_mirrored
from yolomg.video.pixels.planes import Planes
from yolomg.video.pixels.thermal import tone_of
from yolomg.video.timeline import DEFAULT_FPS, Timeline, check_size

CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,h264,hevc"
"""Not playlists, which would make FFmpeg open other files or addresses."""
RAW_CLOCKS = ("mpegts", "mpeg", "flv")
"""Containers that keep the sender's clock, which may start again after a reconnection."""
H264_IDR = 5


def broken(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Replace the file or leave it out, then run again.")


@contextmanager
def open_video(path: Path, **settings: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        container = open_container(str(path.absolute()), {"format_whitelist": CONTAINERS} | settings)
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


def opens_mid_gop(packet: av.Packet, stream: av.VideoStream) -> bool:
    """Whether this H.264 keyframe is not an IDR picture, so that what follows may mention frames before it."""
    if stream.codec_context.name != "h264":
        return False
    data, at = bytes(packet), 0
    if not (stream.codec_context.extradata or b"").startswith(b"\1"):  # Units follow start codes, not their lengths.
        return not any(unit[0] & 31 == H264_IDR for unit in data.split(b"\0\0\1")[1:] if unit)
    while at + 4 < len(data) and data[at + 4] & 31 != H264_IDR:
        at += 4 + int.from_bytes(data[at : at + 4])
    return at + 4 >= len(data)


def decoded(path: Path, packets: Iterable[av.Packet], stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """From the first keyframe on: a recording that was split may begin with packets that cannot be shown."""
    for packet in dropwhile(lambda packet: not packet.is_keyframe, packets):
        if not stream.codec_context.is_open and opens_mid_gop(packet, stream):
            stream.codec_context.options = {}  # Those mentions do no harm. Damaged frames are still marked as corrupt.
        for frame in stream.decode(packet):
            if frame.is_corrupt:
                raise broken(path, f"damaged at {frame.time or 0:.1f} s")
            require_known_matrix(frame, path)
            yield frame


def require_whole(path: Path, stream: av.VideoStream) -> None:
    indexed = max((entry.pos + entry.size for entry in stream.index_entries), default=0)
    with path.open("rb") as file:
        declared, size = max(indexed, declared_bytes(file)), path.stat().st_size
    if declared > size:
        raise broken(path, f"cut off: it has {size:,} of at least {declared:,} bytes")


def frame_rate(path: Path) -> float:
    with open_video(path) as (_, stream):
        return float(stream.average_rate or DEFAULT_FPS)


def has_made_up_times(container: InputContainer, stream: av.VideoStream) -> bool:
    """AVI has no presentation times, so with B-frames the ones that FFmpeg makes up are out of order."""
    return container.format.name == "avi" and bool(stream.codec_context.has_b_frames)


def play(path: Path, note_stamp: Callable[[float | None], None] = lambda _: None) -> Iterator[np.ndarray]:
    """Every frame in one pass, with no index. Damage raises only after the frames that come before it.

    `note_stamp` hears each frame's timestamp in seconds, before that frame is given.
    """

    def noted(frame: av.VideoFrame) -> av.VideoFrame:
        note_stamp(None if has_made_up_times(container, stream) else frame.time)
        return frame

    frame = None
    with open_video(path) as (container, stream):
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        for frame in converted(map(noted, decoded(path, packets_of(container, stream), stream))):
            yield frame
        require_whole(path, stream)
    if frame is None:
        raise broken(path, "holds no frames")


class PacketHeader(NamedTuple):
    pts: int | None
    dts: int | None
    is_keyframe: bool
    is_corrupt: bool


def require_complete_packets(path: Path, headers: list[PacketHeader], container: str) -> None:
    """Where two MPEG-TS recordings were joined, FFmpeg marks a sound packet just before the second one's start."""
    for at in (at for at, header in enumerate(headers) if header.is_corrupt):
        if container != "mpegts" or not any(header.is_keyframe for header in headers[at + 1 : at + 3]):
            raise broken(path, "damaged or cut off: a packet is incomplete")


def probe(path: Path) -> Timeline:
    """Count frames from the packets, since headers can be wrong, and refuse a file that is cut off."""
    headers: list[PacketHeader] = []

    def noted(packet: av.Packet) -> av.Packet:
        if packet.is_corrupt or (packet.size and not packet.is_discard):
            headers.append(PacketHeader(packet.pts, packet.dts, packet.is_keyframe, packet.is_corrupt))
        return packet

    with open_video(path) as (container, stream):
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        require_whole(path, stream)
        packets = map(noted, packets_of(container, stream))
        frames = decoded(path, packets, stream)
        if (first := next(frames, None)) is None:
            raise broken(path, "holds no frames")
        tone, shown = tone_of(converted(chain([first], frames)))
        deque(packets, maxlen=0)
        require_complete_packets(path, headers, container.format.name)
        reordered_avi = has_made_up_times(container, stream)
        clock = [header.dts for header in headers if header.dts is not None and container.format.name in RAW_CLOCKS]
        fps = float(stream.average_rate or DEFAULT_FPS)

    height, width = shown[0].shape[:2]
    is_key = {header.pts: header.is_keyframe for header in headers if header.pts is not None}
    is_timed = not reordered_avi and len(is_key) == len(headers) and first.pts in is_key
    restarts = is_timed and any(later < earlier for earlier, later in pairwise(clock))
    findings = {"mirrored": is_mirrored(first), "tone": tone, "restarts": restarts}
    reading = {key: value for key, value in findings.items() if value}
    if restarts or not is_timed or first.pts is None:
        with open_video(path) as (container, stream):
            count = sum(1 for _ in decoded(path, packets_of(container, stream), stream))
        return Timeline(count, width, height, fps, seekable=False, reading=reading)
    timestamps = sorted(pts for pts in is_key if pts >= first.pts)
    keyframes = [number for number, pts in enumerate(timestamps) if is_key[pts]]
    return Timeline(len(timestamps), width, height, fps, True, timestamps, keyframes, reading)


def read_from(path: Path, timeline: Timeline, wanted: deque[int], start: int) -> Iterator[av.VideoFrame]:
    """Decode from keyframe `start`, taking frames off `wanted`, until it is empty or seeking is quicker."""
    number = start
    with open_video(path) as (container, stream):
        if start:
            container.seek(timeline.timestamps[start], stream=stream)
        for frame in decoded(path, packets_of(container, stream), stream):
            if timeline.seekable and frame.pts != timeline.timestamps[number]:
                if frame.pts is not None and frame.pts < timeline.timestamps[start]:
                    continue
                break
            if number == wanted[0]:
                yield frame
                wanted.popleft()
                if not wanted or timeline.keyframe_before(wanted[0]) > number + 32:
                    return
            number += 1
    raise broken(path, f"damaged: frame {number} of {timeline.frames} does not decode")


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


def read(path: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    return map(Converter("tone" in timeline.reading), read_decoded(path, timeline, numbers))


def read_planes(path: Path, timeline: Timeline, numbers: Sequence[int]) -> Iterator[Planes | np.ndarray]:
    return map(Converter("tone" in timeline.reading).planes_or_pixels, read_decoded(path, timeline, numbers))
