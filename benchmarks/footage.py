"""Videos for the benchmarks: H.264 at 30 Mbit/s, from a source's first frames played back and forth."""

import itertools
from pathlib import Path

import av

from yolomg.demo.scene import film
from yolomg.video.source import play
from yolomg.video.writer import video_writer

SOURCE_FRAMES = 32
FRAMES = 128
DESCRIPTOR = "videos: '*.mp4'\nlabels: {format: drone-vs-bird, path: '{video}.txt'}\n"


def source_frames(source: Path | None) -> list:
    if source is None:
        return [frame for frame, _ in film(0, SOURCE_FRAMES, 1920, 1080)]
    return list(itertools.islice(play(source), SOURCE_FRAMES))


def encode(path: Path, frames: list, count: int) -> Path:
    with video_writer(path, 30, g="32", b="30M", crf="-1") as write:
        for frame in itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), count):
            write(frame)
    return path


def repeat(video: Path, path: Path, times: int) -> Path:
    """Writes a video that plays another several `times`. Its packets are copied, so that nothing is encoded."""
    with av.open(str(path), "w") as output:
        for turn in range(times):
            with av.open(str(video)) as source:
                original = source.streams.video[0]
                stream = output.streams.video[0] if turn else output.add_stream_from_template(original)
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts, packet.dts = (t + turn * original.duration for t in (packet.pts, packet.dts))
                        packet.stream = stream
                        output.mux(packet)
    return path
