from pathlib import Path

import av
import numpy as np
import pytest
from playback import ffmpeg

from yolomg.video.writer import video_writer


@pytest.mark.parametrize("quick", [False, True])
def test_a_saved_video_states_its_colours(quick):
    with video_writer(Path("a.mp4"), quick=quick) as write:
        write(np.full((720, 1280, 3), (30, 200, 60), np.uint8))
    with av.open("a.mp4") as container:
        assert next(container.decode()).colorspace != 2  # That leaves it open, and a browser then takes BT.709.
    played = np.frombuffer(ffmpeg("-i", "a.mp4", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"), np.uint8)
    assert played.reshape(-1, 3).mean(0) == pytest.approx((30, 200, 60), abs=3)
