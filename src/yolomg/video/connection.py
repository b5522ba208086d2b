"""One connection to a pipe, a camera or a URL, decoded with PyAV."""

import errno
import time
from collections.abc import Iterator

import av
from av.container import InputContainer

from yolomg.core.errors import InputError
from yolomg.video.feeds import Feed
from yolomg.video.pipe import Pipe
from yolomg.video.timeline import DEFAULT_FPS, MAX_SIDE
from yolomg.video.video_file import CONTAINERS

TIMEOUT_SECONDS = 10.0
"""For a camera or a URL to answer, and then to send each frame. A pipe may take as long as it likes."""
UNDECODABLE_SECONDS = 30.0
"""Longer, since a stream that is joined shows nothing until its next keyframe."""
PROBE_SECONDS = 0.2
"""Of video that FFmpeg reads before it gives the first frame. Its default would delay that by up to five seconds."""
STREAMED_FORMATS = "rtsp,rtp,live_flv,mpjpeg,mjpeg,jpeg_pipe,png_pipe,yuv4mpegpipe,nut,ivf,m4v,mpegvideo"
CLOCK_TOLERANCE = 1.05
"""A sender's clock may run this much faster than ours. It also uses up the lead that a first burst gives."""
INDEX_ADVICE = (
    "An MP4 or MOV whose index is at its end cannot be read as a stream. "
    "Name the file itself, or send it as `ffmpeg -i FILE -c copy -f matroska -` does."
)


def cause_of(error: av.FFmpegError) -> str:
    """Never the error's own text, which holds the whole URL."""
    return f"silent for {TIMEOUT_SECONDS:g} s" if isinstance(error, av.ExitError) else str(error.strerror)


def opened(feed: Feed, pipe: Pipe | None) -> InputContainer:
    options = {"max_pixels": str(MAX_SIDE**2), "analyzeduration": str(round(PROBE_SECONDS * 1e6))}
    if not feed.driver:
        options["format_whitelist"] = f"{CONTAINERS},{STREAMED_FORMATS}"
    if feed.driver == "avfoundation":
        options["framerate"] = "30"  # It refuses its own default of 29.97 on most cameras.
    if feed.address.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"  # A lost packet would smear the picture, and the smear would move.
    if feed.address.startswith("http"):
        options |= {"reconnect": "1", "reconnect_delay_max": "3"}  # Resumes a file's download.
    if feed.driver and feed.driver not in ",".join(av.formats_available).split(","):
        raise InputError(f"{feed}: this build of PyAV cannot read cameras here. Pipe the video in from ffmpeg.")
    source, timeout = (pipe, None) if pipe else (feed.address, TIMEOUT_SECONDS)
    try:
        return av.open(source, "r", feed.driver, options=options, metadata_errors="replace", timeout=timeout)
    except av.FFmpegError as error:
        cause = cause_of(error)
        if feed.kind != "camera" and (isinstance(error, av.InvalidDataError | EOFError) or error.errno == errno.EINVAL):
            cause = f"not a video stream, or a playlist such as HLS ({cause})"
    raise InputError(f"{feed}: cannot be opened: {cause}.")


class Connection:
    def __init__(self, feed: Feed, pipe: Pipe | None = None) -> None:
        self.feed, self.pipe, self.container = feed, pipe, opened(feed, pipe)
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.container.close()
            raise InputError(f"{feed}: holds no video that can be decoded.")
        stream.codec_context.thread_count = 1
        self.stream, self.format = stream, self.container.format.name.split(",")[0]
        self.fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
        self.is_recording = feed.kind == "pipe" or self.states_its_length()
        """Whether it can wait for us and has an end, as a file does."""
        self.has_clock = feed.kind == "url" and not self.container.format.flags & av.format.Flags.no_timestamps.value
        self.started = time.monotonic() - PROBE_SECONDS
        self.first_packet: tuple[int | None, bytes] | None = None
        self.played = self.waited = 0.0
        """Seconds of video that were decoded, and seconds spent waiting for it."""

    def close(self) -> None:
        self.container.close()

    def states_its_length(self) -> bool:
        if self.feed.address.startswith("http"):  # Some MJPEG cameras state a huge length and mean none.
            return self.format != "mpjpeg" and (self.container.size or 0) > 0
        return self.format == "rtsp" and bool(self.container.duration)

    def is_early(self) -> bool:
        """Whether the video has come faster than it plays, which no camera's does."""
        return self.has_clock and self.played > CLOCK_TOLERANCE * (time.monotonic() - self.started)

    def replays(self, earlier: "Connection") -> bool:
        """Whether `earlier` was a download of unstated length, and this is the same again."""
        return self.first_packet == earlier.first_packet and earlier.waited < earlier.played / 2

    def demuxed(self) -> Iterator[av.Packet]:
        try:
            yield from self.container.demux()
        except av.FFmpegError as error:
            # FFmpeg takes the end of any HTTP body of unstated length for a failure.
            if self.is_recording or error.errno != errno.EIO or not self.feed.address.startswith("http"):
                raise
            last = av.Packet()  # An empty one draws the last frames out of the decoder.
            last.stream = self.stream
            yield last

    def packets(self) -> Iterator[av.Packet]:
        """Of the video. Some demuxers take a timeout for the end, and sound may go on when the picture has stopped."""
        asked = time.monotonic()
        for packet in self.demuxed():
            waited = time.monotonic() - asked
            if waited >= TIMEOUT_SECONDS and self.feed.kind != "pipe":
                raise InputError(f"{self.feed}: silent for {TIMEOUT_SECONDS:g} s.")
            if packet.stream is self.stream:
                self.waited += waited
                yield packet
                asked = time.monotonic()

    def can_start_at(self, packet: av.Packet) -> bool:
        """Live H.264 with intra refresh may mark no keyframe, and its decoder shows nothing until it has recovered."""
        return packet.is_keyframe or (not self.is_recording and self.stream.codec_context.name == "h264")

    def decoded(self, packet: av.Packet) -> list[av.VideoFrame | None]:
        if not self.first_packet:
            if not self.can_start_at(packet):
                return []
            self.first_packet = packet.pts, bytes(packet)
        try:
            return [None if frame.is_corrupt else frame for frame in self.stream.decode(packet)]
        except av.FFmpegError:
            return [None]

    def frames(self) -> Iterator[av.VideoFrame | None]:
        """From the first whole one. None stands for a damaged frame of a live source. A recording's raises."""
        previous, shown_at = None, time.monotonic()
        try:
            for packet in self.packets():
                for frame in self.decoded(packet):
                    if not frame and self.is_recording:
                        raise self.damaged(f"damaged or cut off after {self.played:.1f} s")
                    if frame or self.played:
                        timestamp = frame.time if frame else None
                        self.played += self.interval(previous, timestamp)
                        previous = timestamp
                        yield frame
                    if frame:
                        shown_at = time.monotonic()
                if time.monotonic() - shown_at > UNDECODABLE_SECONDS and not self.is_recording:
                    raise InputError(f"{self.feed}: sends nothing that can be decoded.")
        except av.FFmpegError as error:
            raise self.damaged(cause_of(error)) from None
        self.require_whole()

    def interval(self, before: float | None, now: float | None) -> float:
        """Seconds between two frames. A sender's clock may jump."""
        return now - before if before is not None and now is not None and 0 < now - before < 1 else 1 / self.fps

    def require_whole(self) -> None:
        if not self.played:
            raise self.damaged("holds no frames")
        if self.pipe:
            self.pipe.require_whole()

    def damaged(self, cause: str) -> InputError:
        advice = f" {INDEX_ADVICE}" if self.format == "mov" and not self.played else ""
        return InputError(f"{self.feed}: {cause}.{advice}")
