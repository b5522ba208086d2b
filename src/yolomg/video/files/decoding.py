"""Decodes a file's packets. After damage it goes on from the next keyframe, and counts the frames that were lost."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import dropwhile, repeat
from pathlib import Path

import av
from av.container import InputContainer

from yolomg.video.files.opening import format_of, has_made_up_times, open_video, rate_of
from yolomg.video.files.transport_stream import LONGEST_LOSS_SECONDS, unnumbered
from yolomg.video.pixels.colours import require_known_matrix

H264_IDR, HEVC_RASL = 5, (8, 9)


def nal_headers(packet: av.Packet, stream: av.VideoStream) -> Iterator[int]:
    """Yields the first byte of each NAL unit in an H.264 or HEVC packet."""
    data, at = bytes(packet), 0
    if not (stream.codec_context.extradata or b"").startswith(b"\1"):  # Units follow start codes, not their lengths.
        yield from (unit[0] for unit in data.split(b"\0\0\1")[1:] if unit)
        return
    while at + 4 < len(data):
        yield data[at + 4]
        at += 4 + int.from_bytes(data[at : at + 4])


def starts_open_gop(packet: av.Packet, stream: av.VideoStream) -> bool:
    """Tells whether an H.264 keyframe is not an IDR picture, so that what follows may refer to frames before it."""
    return stream.codec_context.name == "h264" and all(byte & 31 != H264_IDR for byte in nal_headers(packet, stream))


def is_leading_picture(packet: av.Packet, stream: av.VideoStream) -> bool:
    """Tells whether an HEVC picture needs frames from before its keyframe. A decoder that starts there skips it."""
    return stream.codec_context.name == "hevc" and any(byte >> 1 in HEVC_RASL for byte in nal_headers(packet, stream))


class FrameDecoder:
    """Decodes some of a video's packets in one pass. `path` is the video's file, or else only its name for errors."""

    def __init__(self, path: object, container: InputContainer, stream: av.VideoStream) -> None:
        self.path, self.stream, self.decoder = path, stream, stream.codec_context
        self.track = [one.index for one in container.streams.video].index(stream.index)
        self.is_timed, self.fps = not has_made_up_times(container, stream), rate_of(container, stream)
        self.format_name = format_of(container)
        self.waiting: list[int | None] = []
        """The timestamps of the packets that have given no frame yet."""
        self.lost: int | None = None
        """The number of frames known to be lost since the latest damage, or None once a whole frame has come."""
        self.latest: float | None = None
        self.is_steady = True

    def frames(self, packets: Iterable[av.Packet | None]) -> Iterator[av.VideoFrame | None]:
        """Yields the frames, with None for each lost one.

        It starts at the first keyframe, since a recording that was split may begin with packets that cannot be shown.
        """
        needs_keyframe = True
        with ExitStack() as reopened:
            for packet in dropwhile(lambda packet: packet is None or not packet.is_keyframe, packets):
                if packet is not None and needs_keyframe and packet.is_keyframe:
                    self.start_at(packet, reopened)
                    needs_keyframe = False
                if packet is not None and packet.size and not packet.is_discard:
                    if self.lost is not None and is_leading_picture(packet, self.stream):
                        self.lost += 1
                    else:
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
            with suppress(av.FFmpegError):  # HEVC's decoder would keep a finished picture through the flush.
                self.decoder.decode(None)
            self.decoder.flush_buffers()
        elif self.is_timed and keyframe.pts is not None:
            self.latest = float(keyframe.pts * (self.stream.time_base or 0)) - 1 / self.fps
        is_open_gop = starts_open_gop(keyframe, self.stream)
        if is_open_gop and self.decoder.is_open and isinstance(self.path, Path):  # It takes no more options.
            reopened.close()
            self.decoder = reopened.enter_context(open_video(self.path, self.track))[1].codec_context
        # Damage raises instead of being painted over. But so would those harmless mentions, and frames with damage
        # are still marked as corrupt.
        self.decoder.options = {} if is_open_gop else {"err_detect": "explode"}

    def decoded(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        """Returns the frames that a packet gives, or None if it is damaged."""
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
        """Returns how many frames were lost just before this one, and takes its packet off those that wait.

        Where whole packets may have vanished, they are counted by the timestamps, if those were steady. An MP4 lists
        every packet, whereas an MPEG-TS file has nothing else to count by.
        """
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
        if self.format_name == "mov" or not counted < round(passed) - 1 < LONGEST_LOSS_SECONDS * self.fps:
            return counted
        if not self.is_steady and self.format_name == "mpegts" and isinstance(self.path, Path):
            raise unnumbered(self.path, "damaged where its timestamps are uneven")
        return round(passed) - 1 if self.is_steady else counted
