"""Holds a target that has stopped, and so has vanished from the motion map, for as long as it is still to be seen.

It is still there if its pixels are as they were when it was last detected, or if the network finds it without a map.
"""

import cv2
import numpy as np

from yolomg.core.arrays import Boxes, Rgb
from yolomg.core.boxes import centres, iou
from yolomg.tracking.association import NONE, assign
from yolomg.tracking.tracker import SecondLook
from yolomg.tracking.tracks import Tracks

FADED_SHARE = 0.6
"""Of the threshold."""
LEAST_CORRELATION = 0.9
SEARCH_PX = 4
TEMPLATE_FRAMES = 300
"""How long its pixels alone can hold a target, so that a mistake does not last for ever."""
LEAST_BY_APPEARANCE = 0.35
"""The confidence that a still target must get from its appearance alone."""
RESTING_PX = 1.0
HELD_ROOM = 1 / 6
SAME_IOU = 0.2
LOOK_EVERY = 4
"""Frames from a look that found nothing to the next."""
MOST_SECOND_LOOKS = 4
"""In one frame. Where more tracks have faded, they take turns."""


def patch(frame: Rgb, centre: np.ndarray, width: int, height: int) -> np.ndarray:
    """Grey and a little blurred, so that neither noise nor a shift within a pixel changes it much."""
    pixels = cv2.getRectSubPix(frame, (width, height), (centre - 0.5).tolist())
    return cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (3, 3), 0)


def find_again(template: np.ndarray, frame: Rgb, near: np.ndarray) -> np.ndarray | None:
    """The centre at which the frame shows the same, if it does so within `SEARCH_PX`."""
    if (near < 0).any() or (near > frame.shape[1::-1]).any() or not np.ptp(template):
        return None
    around = patch(frame, near, template.shape[1] + 2 * SEARCH_PX, template.shape[0] + 2 * SEARCH_PX)
    _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(around, template, cv2.TM_CCOEFF_NORMED))
    return near + corner - SEARCH_PX if best >= LEAST_CORRELATION else None


class Holder:
    """For one video. It changes the `boxes` and `confidence` that it is given, which have a row for each track."""

    def __init__(self, threshold: float) -> None:
        self.threshold, self.faded = threshold, FADED_SHARE * threshold
        self.last_frame: Rgb | None = None

    def __call__(
        self, tracks: Tracks, boxes: Boxes, confidence: np.ndarray, frame: Rgb, second_look: SecondLook
    ) -> np.ndarray:
        """Which tracks are held in this frame."""
        is_clear = confidence >= self.faded
        has_faded, is_held = tracks.trusted & ~is_clear, np.zeros(len(tracks), bool)

        def hold(track: int, box: np.ndarray) -> bool:
            is_held[track] = not (iou(boxes[is_clear | is_held], box) > SAME_IOU).any()
            if is_held[track]:
                boxes[track], confidence[track] = box, self.threshold
            return bool(is_held[track])

        for track in np.flatnonzero(has_faded & (tracks.undetected <= TEMPLATE_FRAMES)).tolist():
            if (box := self.by_template(tracks, track, frame)) is not None:
                hold(track, box)
        for track, box in self.by_network(tracks, has_faded & ~is_held, second_look):
            if hold(track, box):  # It need not wait for its next look, should its template fail.
                is_clear[track], tracks.since_look[track] = True, LOOK_EVERY
        tracks.undetected[is_clear], tracks.template[is_clear], tracks.was_clear = 0, None, is_clear
        tracks.anchor[is_clear | is_held] = centres(boxes[is_clear | is_held])
        self.last_frame = frame
        return is_held

    def by_template(self, tracks: Tracks, track: int, frame: Rgb) -> np.ndarray | None:
        """A template is cut from the last frame in which the network saw the target."""
        size = tracks.size[track]
        if tracks.was_clear[track] and self.last_frame is not None:
            tracks.template[track] = patch(self.last_frame, tracks.last_place[track], *(size.round().astype(int) + 2))
        if (template := tracks.template[track]) is None:
            return None
        centre = find_again(template, frame, tracks.anchor[track])
        return None if centre is None else np.r_[centre - size / 2, centre + size / 2]

    def by_network(self, tracks: Tracks, wanted: np.ndarray, second_look: SecondLook) -> list[tuple[int, np.ndarray]]:
        """The wanted tracks whose turn it is, if they rest where they were and look like a target, with their boxes."""
        waiting = np.flatnonzero(wanted & (tracks.since_look >= LOOK_EVERY))
        due = waiting[np.argsort(-tracks.since_look[waiting], kind="stable")[:MOST_SECOND_LOOKS]]
        if not len(due):
            return []
        tracks.since_look[due] = 0
        looks = second_look(tracks.expected[due])
        looks = looks.take(looks.confidence >= LEAST_BY_APPEARANCE)
        rows = assign(looks, tracks, LEAST_BY_APPEARANCE, tracks.since_look == 0)
        braking = tracks.span * (RESTING_PX + np.hypot(*tracks.velocity.T) / 2)
        room = np.maximum(braking, HELD_ROOM * tracks.side * tracks.held)  # Boxes jitter.
        room[tracks.unseen > 1] = np.inf
        pairs = [(track, looks.xyxy[rows[track]]) for track in due[rows[due] != NONE].tolist()]
        return [(track, box) for track, box in pairs if np.hypot(*(centres(box) - tracks.resting[track])) < room[track]]
