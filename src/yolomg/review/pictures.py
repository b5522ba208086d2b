"""The page's pictures, cut from the videos when they are first asked for: each track's loop, and whole frames."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

import cv2
import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres, sides
from yolomg.core.files import write_atomically
from yolomg.core.resampling import stretch_of
from yolomg.core.version import digest_of
from yolomg.results.review import Outdated
from yolomg.results.verdicts import Footage, ReviewTrack
from yolomg.video.source import Recording, frames_at

LOOPS = "review/.loops"
CHIPS, CHIP_PX, LOOP_SECONDS = 16, 128, 1.1
"""A track's loop has this many chips, of this size, over this time. static/review.css assumes the count."""
CHIP_SIZES, LEAST_SPAN_PX = 3.5, 32
OUTSIDE = (36, 43, 55)
"""The colour beyond the edge of the frame."""
BACK_FRAMES, ON_FRAMES, KEPT_FRAMES = 8, 300, 120


def jpeg(picture: Rgb, quality: int = 92) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def loop_rows(track: ReviewTrack, fps: float) -> np.ndarray:
    """Chooses up to `CHIPS` of a track's rows, from about a second in the middle of its confident boxes."""
    sure = np.flatnonzero(track.sure) if any(track.sure) else np.arange(len(track.sure))
    gap = max(min(round(LOOP_SECONDS * fps / CHIPS), len(sure) // CHIPS), 1)
    first = max((len(sure) - gap * CHIPS) // 2, 0)
    return sure[first::gap][:CHIPS]


def loop_of(track: ReviewTrack, footage: Footage, recording: Recording) -> bytes:
    """Returns a picture of a track's chips side by side. Those of a short track go back and forth."""
    rows, stretch = loop_rows(track, footage.fps), np.array(stretch_of(footage.aspect))
    boxes = dict(zip(np.take(track.frames, rows).tolist(), np.array(track.boxes)[rows], strict=True))
    span = max(CHIP_SIZES * np.median((sides(np.array([*boxes.values()])) * stretch).max(1)), LEAST_SPAN_PX)
    chips, size = [], tuple(np.ceil(span / stretch).astype(int).tolist())
    for number, frame in frames_at(recording, list(boxes)):
        shift = np.c_[np.eye(2), np.divide(size, 2) - centres(boxes[number])]
        chip = cv2.warpAffine(frame, shift, size, borderValue=OUTSIDE)
        chips.append(
            cv2.resize(chip, (CHIP_PX,) * 2, interpolation=cv2.INTER_AREA if span > CHIP_PX else cv2.INTER_CUBIC)
        )
    if not chips:
        raise Outdated(f"{recording.path}: those frames cannot be read.")
    order = np.resize(np.r_[0 : len(chips), len(chips) - 2 : 0 : -1], CHIPS)
    return jpeg(np.hstack([chips[place] for place in order]))


def loop_file(results: Path, track: ReviewTrack) -> Path:
    """Returns where a track's loop is kept. A track whose boxes are corrected gets another file."""
    return results / LOOPS / f"{digest_of([track.video, track.frames, track.boxes, track.sure])}.jpg"


def kept_loop(file: Path, track: ReviewTrack, footage: Footage, recording: Recording) -> bytes:
    """Makes a track's loop, and saves it in `file` unless the folder is read-only."""
    loop = loop_of(track, footage, recording)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, [loop])
    return loop


class FrameServer:
    """Serves frames as JPEG, and keeps its place in the video so that stepping need not decode from a keyframe."""

    def __init__(self) -> None:
        self.lock, self.kept = Lock(), OrderedDict[tuple[Recording, int], bytes]()
        self.recording: Recording | None = None
        self.coming: Iterator[tuple[int, Rgb]] = iter(())
        self.ahead = range(0)

    def get(self, recording: Recording, number: int, frames: int) -> bytes:
        with self.lock:
            if (recording, number) not in self.kept:
                self.read_to(recording, number, frames)
            if (recording, number) not in self.kept:
                raise Outdated(f"Frame {number} is damaged.")
            self.kept.move_to_end((recording, number))
            return self.kept[recording, number]

    def read_to(self, recording: Recording, number: int, frames: int) -> None:
        is_a_step_back = (recording, number + 1) in self.kept
        if recording != self.recording or number not in self.ahead[: ON_FRAMES // 5]:
            self.recording = recording
            self.ahead = range(max(number - BACK_FRAMES * is_a_step_back, 0), min(number + ON_FRAMES, frames))
            self.coming = frames_at(recording, self.ahead)
        for reached, frame in self.coming:
            self.ahead = range(reached + 1, self.ahead.stop)
            if reached >= number or is_a_step_back:
                self.kept[recording, reached] = jpeg(frame)
            if reached >= number:
                break
        while len(self.kept) > KEPT_FRAMES:
            self.kept.popitem(last=False)
