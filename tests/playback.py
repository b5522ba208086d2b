"""The ffmpeg command, as an independent encoder and player."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

X264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -g 20 -bf 2 -threads 3"
"""Its bytes depend on the threads, which would otherwise go by the cores."""


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg command is not installed")
    return subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True, capture_output=True).stdout


def encode(name, options, frames=70):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=160x96:30", "-frames:v", frames, *options.split(), name)
    return Path(name)


def filmed(frames, name, options=f"{X264} -crf 10", layout="rgb24"):
    Path("raw").write_bytes(np.array(frames).tobytes())
    size = "{1}x{0}".format(*frames[0].shape)
    ffmpeg(*f"-y -f rawvideo -pix_fmt {layout} -s {size} -r 30 -i raw {options}".split(), name)
    return Path(name)


def assert_plays_as(path, frames):
    raw = ffmpeg("-i", path, "-vsync", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    played = np.frombuffer(raw, np.uint8).reshape(-1, *frames[0].shape)[:, ::2, ::2].astype(np.int16)
    assert len(frames) == len(played)
    for number, frame in enumerate(frames):
        near = range(max(number - 2, 0), min(number + 3, len(played)))
        errors = {other: np.abs(played[other] - frame[::2, ::2]).mean() for other in near}
        assert errors[number] == min(errors.values()), f"frame {number} is not the one that ffmpeg plays"
        # The median, since builds of FFmpeg interpolate colour differently along sharp edges.
        assert np.median(np.abs(played[number] - frame[::2, ::2])) <= 1, (
            f"frame {number} is not the one that ffmpeg plays"
        )
        assert errors[number] < 5, f"frame {number} is not the one that ffmpeg plays"
