"""Decodes one connection to a pipe, a camera or a URL."""

import time
from collections.abc import Iterator

import av

from yolomg.core.errors import InputError
from yolomg.video.live.demuxer import PROBE_SECONDS, Demuxer, cause_of
from yolomg.video.live.feeds import Feed
from yolomg.video.live.pace import Pace
from yolomg.video.live.pipe import Pipe
from yolomg.video.pixels.colours import require_known_matrix
from yolomg.video.timeline import DEFAULT_FPS

UNDECODABLE_SECONDS = 30.0
"""Long, since a stream that is joined shows nothing until its next keyframe."""
SLOWEST_CLOCK = 1000
"""Ticks a second, in FLV and Matroska. MPEG-TS and RTP have 90,000."""
INDEX_ADVICE = (
    "An MP4 or MOV whose index is at its end cannot be read as a stream. "
    "Name the file itself, or send it as `ffmpeg -i FILE -c copy -f matroska -` does."
)

Decoded = Iterator[av.VideoFrame | None]
"""None stands for a frame of a live source that was damaged, or that there was no time to decode."""


def frame_rate_of(stream: av.VideoStream) -> float:
    """Where a short probe has seen too few frames, FFmpeg gives the rate of the stream's clock in place of theirs."""
    rates = (float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate)
    return next((rate for rate in rates if rate < SLOWEST_CLOCK), DEFAULT_FPS)


class Connection:
    def __init__(self, feed: Feed, pipe: Pipe | None = None) -> None:
        self.feed, self.pipe, self.demuxer = feed, pipe, Demuxer(feed, pipe)
        self.stream, self.is_recording = self.demuxer.stream, self.demuxer.is_recording
        self.stream.codec_context.thread_count = 1
        self.fps = frame_rate_of(self.stream)
        self.pace = Pace(self.fps, self.demuxer.has_clock, PROBE_SECONDS)
        self.first_packet: tuple[int | None, bytes] | None = None
        self.count, self.is_late = 0, False

    def close(self) -> None:
        self.demuxer.close()

    def replays(self, earlier: "Connection") -> bool:
        """Whether `earlier` was a download of unstated length, and this is the same again."""
        return self.first_packet == earlier.first_packet and earlier.pace.was_a_download()

    def frames(self) -> Decoded:
        """From the first whole one. Damage in a recording raises."""
        shown_at = time.monotonic()
        try:
            for packet, waited in self.demuxer.packets():
                self.pace.note(None if packet.dts is None else float(packet.dts * (self.stream.time_base or 0)), waited)
                for frame in self.frames_of(packet):
                    if not frame and self.is_recording:
                        raise self.damaged(f"damaged or cut off at frame {self.count}")
                    if frame:
                        require_known_matrix(frame, self.feed)
                    if frame or self.count:
                        self.count += 1
                        yield frame
                    if frame:
                        shown_at = time.monotonic()
                if time.monotonic() - shown_at > UNDECODABLE_SECONDS and not self.is_recording:
                    raise InputError(f"{self.feed}: sends nothing that can be decoded.")
        except av.FFmpegError as error:
            raise self.damaged(cause_of(error)) from None
        if not self.count:
            raise self.damaged("holds no frames")
        if self.demuxer.missing_seconds() > 3 / self.fps:
            raise self.damaged(f"cut off at frame {self.count}")
        if self.pipe:
            self.pipe.require_whole()

    def frames_of(self, packet: av.Packet) -> Decoded:
        """Where even decoding is too slow, all that lies between two keyframes is left out."""
        if not self.first_packet:
            if not self.can_start_at(packet):
                return
            self.first_packet = packet.pts, bytes(packet)
        elif packet.is_keyframe and not self.is_recording:
            was_late, self.is_late = self.is_late, self.pace.is_late(self.is_late)
            if self.is_late and not was_late:
                yield from self.decoded(None)
                self.stream.codec_context.flush_buffers()
        if not self.is_late:
            yield from self.decoded(packet)
        elif packet.size:
            yield None

    def can_start_at(self, packet: av.Packet) -> bool:
        """Live H.264 with intra refresh may mark no keyframe, and its decoder shows nothing until it has recovered."""
        return packet.is_keyframe or (not self.is_recording and self.stream.codec_context.name == "h264")

    def decoded(self, packet: av.Packet | None) -> list[av.VideoFrame | None]:
        try:
            return [None if frame.is_corrupt else frame for frame in self.stream.decode(packet)]
        except av.FFmpegError:
            return [None]

    def damaged(self, cause: str) -> InputError:
        advice = f" {INDEX_ADVICE}" if self.demuxer.format == "mov" and not self.count else ""
        return InputError(f"{self.feed}: {cause}.{advice}")
