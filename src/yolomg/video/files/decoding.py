"""Decodes a file's packets. After damage it goes on from the next keyframe, and counts the frames that were lost."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import dropwhile, islice, repeat
from pathlib import Path

import av
from av.container import InputContainer

from yolomg.video.container import packets_of
from yolomg.video.files.opening import has_made_up_times, open_video, rate_of
from yolomg.video.pixels.colours import require_known_matrix

H264_IDR = 5
MOST_READ_ERRORS = 100
"""In a row."""
MOST_BYTES_BETWEEN = 512
"""From one packet of a Matroska file to the next. FFmpeg passes over a damaged part without a word."""
LONGEST_LOSS_SECONDS = 60
"""A longer gap in the timestamps is a jump of the clock."""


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


def readable_packets(container: InputContainer) -> Iterator[av.Packet | None]:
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


def packets_with_gaps(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet | None]:
    """Of that stream. None stands where some are missing."""
    is_matroska, frame_seconds = container.format.name.startswith("matroska"), 1 / rate_of(container, stream)
    start = end = latest = None
    has_passed_bytes = False
    for packet in readable_packets(container):
        if packet is not None and is_matroska and packet.pos is not None:
            has_passed_bytes |= end is not None and packet.pos > end + MOST_BYTES_BETWEEN
            start, end = packet.pos, (end if end and packet.pos == start else packet.pos) + packet.size
            if packet.stream is stream and packet.pts is not None:
                seconds = float(packet.pts * (stream.time_base or 0))
                if has_passed_bytes and latest is not None and seconds > latest + 1.5 * frame_seconds:
                    yield None
                latest, has_passed_bytes = max(seconds, latest or seconds), False
        if packet is None or packet.stream is stream:
            yield packet


def checked_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet | None]:
    return across_joins(packets_with_gaps(container, stream), container)


def across_joins(packets: Iterator[av.Packet | None], container: InputContainer) -> Iterator[av.Packet | None]:
    """Where two MPEG-TS recordings were joined, FFmpeg marks a sound packet just before the second one's start."""
    for packet in packets:
        following = list(islice(packets, 2)) if packet is not None and packet.is_corrupt else []
        if container.format.name == "mpegts" and any(one is not None and one.is_keyframe for one in following):
            for one in (packet, *following):
                if one is not None:
                    one.is_corrupt = False
        yield from (packet, *following)


class Decoding:
    """One pass over some of a video's packets. `path` is its file, or else only names it."""

    def __init__(self, path: object, container: InputContainer, stream: av.VideoStream) -> None:
        self.path, self.stream, self.decoder = path, stream, stream.codec_context
        self.track = [one.index for one in container.streams.video].index(stream.index)
        self.is_timed, self.fps = not has_made_up_times(container, stream), rate_of(container, stream)
        self.lists_its_frames = container.format.name.startswith("mov")
        self.waiting: list[int | None] = []
        """The timestamps of the packets that have given no frame yet."""
        self.lost: int | None = None
        """How many frames are known to be lost, until a whole one has come again."""
        self.latest: float | None = None
        self.is_steady = True

    def frames(self, packets: Iterable[av.Packet | None]) -> Iterator[av.VideoFrame | None]:
        """None stands for a lost frame. A recording that was split may begin with packets that cannot be shown."""
        needs_keyframe = True
        with ExitStack() as reopened:
            for packet in dropwhile(lambda packet: packet is None or not packet.is_keyframe, packets):
                if packet is not None and needs_keyframe and packet.is_keyframe:
                    self.start_at(packet, reopened)
                    needs_keyframe = False
                if packet is not None and packet.size and not packet.is_discard:
                    self.waiting.append(packet.pts if self.is_timed else None)
                if needs_keyframe:
                    continue
                if (whole := self.decoded(packet)) is None:
                    needs_keyframe, self.lost = True, self.lost or 0
                for frame in whole or ():
                    require_known_matrix(frame, self.path)
                    yield from repeat(None, self.lost_before(frame))
                    yield frame
        if self.lost is not None:
            yield from repeat(None, self.lost + len(self.waiting))

    def start_at(self, keyframe: av.Packet, reopened: ExitStack) -> None:
        if self.lost is not None:
            self.lost, self.waiting = self.lost + len(self.waiting), []
            self.decoder.flush_buffers()
        is_mid_gop = opens_mid_gop(keyframe, self.stream)
        if is_mid_gop and self.decoder.is_open and isinstance(self.path, Path):  # It takes no more options.
            reopened.close()
            self.decoder = reopened.enter_context(open_video(self.path, self.track))[1].codec_context
        # Damage raises instead of being painted over. But so would those harmless mentions, and frames with damage
        # are still marked as corrupt.
        self.decoder.options = {} if is_mid_gop else {"err_detect": "explode"}

    def decoded(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        """None if it is damaged."""
        if packet is None or packet.is_corrupt:
            return None
        try:
            frames = self.decoder.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            return None
        return None if any(frame.is_corrupt for frame in frames) else frames

    def lost_before(self, frame: av.VideoFrame) -> int:
        """Takes the frame off those that wait. Where whole packets may have vanished, a steady clock counts them."""
        stamps, waited = [stamp for stamp in self.waiting if stamp is not None], len(self.waiting)
        if frame.pts is not None and len(stamps) == waited:
            self.waiting = [stamp for stamp in stamps if stamp > frame.pts]
        else:
            del self.waiting[:1]
        earlier, self.latest = self.latest, frame.time if self.is_timed else None
        passed = 1 if earlier is None or self.latest is None else (self.latest - earlier) * self.fps
        if self.lost is None:
            self.is_steady = abs(passed - 1) < 0.25
            return 0
        counted, self.lost = self.lost + max(waited - len(self.waiting) - 1, 0), None
        goes_by_time = self.is_steady and not self.lists_its_frames and passed < LONGEST_LOSS_SECONDS * self.fps
        return max(counted, round(passed) - 1) if goes_by_time else counted
