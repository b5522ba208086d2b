"""Made-up detections of known flights, run through the tracker."""

import numpy as np

from yolomg.core.detections import Found
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.pairs import Pair
from yolomg.tracking.tracker import TrackerSettings, new_tracker

BLANK = np.zeros((1200, 2400, 3), np.uint8)
STEP, THRESHOLD = 2, 0.5


def detections(rows, side=10):
    """From (x, y, confidence), which a side of the row's own may follow."""
    rows = np.array([(*row, side)[:4] for row in sorted(rows, key=lambda row: -row[2])], np.float32).reshape(-1, 4)
    places, half = rows[:, :2], rows[:, 3:] / 2
    return Found(np.hstack([places - half, places + half]), rows[:, 2], np.zeros(len(rows), int))


def shaking(frame):
    """Where the world's origin is in a frame: a pan, with a shake larger than a target."""
    return 800 - 9 * frame + 12 * np.sin(frame * 1.3) * (frame > 4)


def still(_):
    return 20


def follow(frames, seen, camera=still, failed=(), picture=lambda frame: BLANK, fps=30, side=10, **settings):
    """`seen` gives each frame's rows in world coordinates. Returns each frame's result.

    `failed` are the frames that could not be aligned with the one `STEP` before.
    """
    tracker, results = new_tracker(TrackerSettings(STEP, THRESHOLD, **settings)), []
    for frame in range(frames) if isinstance(frames, int) else frames:
        homographies = np.stack([np.eye(3)] * 2)
        homographies[:, 0, 2] = [camera(frame) - camera(frame + offset) for offset in (-STEP, STEP)]
        status = [Status.FAILED if later in failed else Status.ALIGNED for later in (frame, frame + STEP)]
        status[0] = Status.ABSENT if frame < STEP else status[0]
        pixels = picture(frame)
        pair = Pair(frame, pixels, pixels[..., 0], Alignment(homographies, np.array(status), None), pixels, frame / fps)
        tracker.predict(pair)
        results += tracker.update(detections([(x + camera(frame), *rest) for x, *rest in seen(frame)], side), pair)
    return results + tracker.finish()


def with_cross(frame, x):
    frame = frame.copy()
    frame[49:51, x - 5 : x + 5] = frame[45:55, x - 1 : x + 1] = 255
    return frame


def numbers(results):
    return [found.track_id.tolist() for found in results]


def best(results):
    """Each frame's highest confidence."""
    return np.array([found.confidence.max(initial=0) for found in results])
