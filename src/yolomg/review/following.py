"""Follows a drone that a person has pointed at, both ways, for as long as the first stage clearly sees it."""

from collections.abc import Callable, Sequence

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.errors import InputError
from yolomg.results.review_labels import on_one_target
from yolomg.results.verdicts import Footage
from yolomg.review.sighting import Sighting, Spotter, detector_for
from yolomg.review.trajectories import Trajectory, corrected, drawn_box, united, within
from yolomg.video.source import Recording
from yolomg.video.timeline import is_within_limits

LONGEST_SECONDS = 15
"""A click is followed for at most this long either way. A second click goes on from there."""
ZOOMS = (1, 0.5, 2, 3)
"""A drone is often missed for its size, so these multiples of the results' scale are tried in turn."""
MOST_ENLARGED_PIXELS = 2_100_000
FAINTEST = 0.05
"""Below this confidence, the first stage cannot tell a target from a stone or a corner."""
CLEAR_SHARE = 0.4
"""A sighting is clear from this share of the confidence at the click, or of the first stage's threshold if less."""
BLINK_SECONDS, PATIENCE_SECONDS = 0.1, 0.25
"""Between two clear sightings, a gap longer than the first is doubtful. One longer than the second ends the track."""
LEAP_SIZES, LEAST_SIZE_PX = 1.5, 10
"""A target's pace changes by at most so many of its sizes in a frame. A smaller one counts as having this size."""

IsTaken = Callable[[int, np.ndarray], object]
"""Tells whether a track already holds the target that a box has in a frame."""


def spotted(recording: Recording, footage: Footage, frame: int, box: np.ndarray) -> tuple[Spotter, Sighting] | None:
    """Finds the target at a point or in a box, at the first scale that is sure of it, or else that sees it."""
    faint = None
    for zoom in ZOOMS:
        spotter = Spotter(recording, footage, detector_for(footage.weights), zoom * footage.scale)
        width, height = (round(side * spotter.scale) for side in footage.size)
        if not is_within_limits(height, width) or (zoom > 1 and width * height > MOST_ENLARGED_PIXELS):
            continue
        seen = (one for one in spotter.candidates(frame, centres(box)) if one.score >= FAINTEST)
        if best := next((one for one in seen if on_one_target(one.box, box)), None):
            if best.score >= spotter.threshold:
                return spotter, best
            faint = faint or (spotter, best)
    return faint


def leaps(earlier: Sequence[Sighting], sighting: Sighting) -> bool:
    """Tells whether a sighting lies too far from where the last two would have led, as when a track swaps targets."""
    before, last = earlier[-2:][0], earlier[-1]
    frames = abs(sighting.frame - last.frame)
    pace = (centres(last.box) - centres(before.box)) / max(abs(last.frame - before.frame), 1)
    miss = np.linalg.norm(centres(sighting.box) - centres(last.box) - frames * pace)
    return bool(miss > LEAP_SIZES * frames * max(*sides(last.box), LEAST_SIZE_PX))


def one_way(spotter: Spotter, start: Sighting, numbers: range, is_taken: IsTaken) -> Trajectory:
    """Follows a target over `numbers`, until it is lost, leaps or meets a track. Gaps are interpolated.

    A target leaves a ghost in the maps of the frames that have it as a neighbour. So the sightings just before it is
    lost, for good or for more than a blink, are doubtful as well as the gap.
    """
    footage, clear, is_lost = spotter.footage, [start], True
    least = max(CLEAR_SHARE * min(start.score, spotter.threshold), FAINTEST)
    for sighting in spotter.sightings(start, numbers):
        if abs(sighting.frame - clear[-1].frame) - 1 > PATIENCE_SECONDS * footage.fps:
            break
        if sighting.score < least:
            continue
        if clear[1:] and leaps(clear, sighting):
            break
        clear.append(sighting)
        if sighting.frame == numbers[-1] or is_taken(sighting.frame, sighting.box):
            is_lost = False
            break
    if len(clear) == 2 and leaps(clear[:1], clear[1]):  # Only a third sighting can tell a fast target from a swap.
        clear.pop()

    known = np.array([numbers.index(sighting.frame) for sighting in clear])
    frames, sure = np.array(numbers[: known[-1] + 1]), np.ones(known[-1] + 1, bool)
    resumed = [*known[1:], np.inf if is_lost else 0]
    for seen, again in zip(known, resumed, strict=True):
        if again - seen - 1 > BLINK_SECONDS * footage.fps:
            sure[max(seen + 1 - spotter.detector.recipe.step, 1) : int(min(again, len(sure)))] = False
    corners = np.array([sighting.box for sighting in clear]).T
    boxes = np.column_stack([np.interp(range(len(frames)), known, corner) for corner in corners])
    return Trajectory(frames, frames / footage.fps, boxes.clip(0, footage.size * 2), sure, np.zeros(len(frames), bool))


def followed(recording: Recording, footage: Footage, frame: int, box: np.ndarray, is_taken: IsTaken) -> Trajectory:
    """Returns the path of the target in a drawn box, or at a click, which is a box without an area.

    A drawn box sets the size of all the others. If the first stage sees nothing in it, it is the path's only box.
    """
    if is_drawn := sides(box).any():
        box = within(footage, frame, box)
    elif frame not in range(footage.frames) or (box != box.clip(0, footage.size * 2)).any():
        raise InputError("That point is outside the video.")
    if not (found := spotted(recording, footage, frame, box)):
        if is_drawn:
            return drawn_box(frame, frame / footage.fps, box)
        raise InputError("Nothing stands out there. Click on it in a clearer frame, or drag a box around it.")
    spotter, start = found
    reach = 0 if is_taken(frame, start.box) else round(LONGEST_SECONDS * footage.fps)
    ways = range(frame, max(frame - reach, 0) - 1, -1), range(frame, min(frame + reach + 1, footage.frames))
    path = united([one_way(spotter, start, numbers, is_taken) for numbers in ways])
    return corrected(path, frame, box, footage) if is_drawn else path
