"""Holds a target that has stopped, and so has vanished from the motion map, for as long as it is still to be seen.

Its pixels must look more as they did when it was last detected than as that place did before it came.
The second test keeps a track from staying on the tree behind which its drone has gone.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.tracking.chips import cut
from yolomg.tracking.track import Point, Step, Track

LEAST_LIKENESS = 0.85
"""A target is held only where the frame correlates at least this well with its template."""
MOST_DIFFERENCE = 0.6
"""A match may differ from the target by at most this share of how much it differs from the empty place.

Both differences are small where a skyline fills the template.
"""
LEAST_RESEMBLANCE, LOOKS_GAIN = 0.5, 0.15
"""A sighting becomes the template if it correlates this well with a running mean of sightings, which has this gain."""
TEMPLATE_PX, VIEW_SIZES, VIEWS = 16, 9, 4
SEARCH_PX = 5
"""The search reaches this many of a template's pixels in each direction."""


class Surroundings(NamedTuple):
    """This records what lay around the target as it flew past."""

    flown: Point
    centre: Point
    span: float
    """A template then spanned this many of the frame's pixels."""
    pixels: Gray
    level: float
    """The track had this usual confidence at that time."""

    def likeness_to(self, present: Gray) -> float:
        """Returns the best correlation of a patch with this view, apart from the middle, where the target was."""
        likeness = cv2.matchTemplate(self.pixels, present, cv2.TM_CCOEFF_NORMED)
        middle = np.s_[(len(likeness) - TEMPLATE_PX) // 2 : (len(likeness) + TEMPLATE_PX) // 2 + 1]
        likeness[middle, middle] = 0
        return float(likeness.max())


def patch(frame: Rgb, centre: Point, template_span: float, side: int) -> Gray:
    """Cuts a patch at a template's scale, and blurs it so that neither noise nor a shift within a pixel counts."""
    return cv2.GaussianBlur(cut(frame, centre, side * template_span / TEMPLATE_PX, side), (3, 3), 0)


def template_span(step: Step) -> int:
    return round(step.side) + 2


class HoverMatcher:
    """Remembers how one track's target and its surroundings looked, in order to find it again once it hovers."""

    def __init__(self) -> None:
        self.views = deque[Surroundings](maxlen=VIEWS)
        self.template: Gray | None = None
        self.span = 0
        self.looks: np.ndarray | None = None
        """The target's pictures are kept as a running mean, in which whatever lay behind it has blurred away."""

    @property
    def score(self) -> float:
        """Returns the confidence that the target had while it still flew."""
        return max(view.level for view in self.views)

    def remember(self, track: Track, frame: Rgb) -> None:
        """Takes a clear sighting, unless it looks unlike the earlier ones and so may be a false alarm beside them."""
        now = track.now
        seen = patch(frame, now.centre, span := template_span(now), TEMPLATE_PX)
        looks = seen.astype(np.float32) if self.looks is None else self.looks
        resemblance = cv2.compareHist(seen.astype(np.float32), looks, cv2.HISTCMP_CORREL)
        self.looks = cv2.accumulateWeighted(seen, looks, LOOKS_GAIN)
        if resemblance < LEAST_RESEMBLANCE:
            return
        self.span, self.template = span, seen
        if self.needs_a_view(now):
            around = patch(frame, now.centre, self.span, VIEW_SIZES * TEMPLATE_PX)
            self.views.append(Surroundings(now.flown, now.centre, self.span, around, track.level))

    def needs_a_view(self, now: Step) -> bool:
        """Says whether the target has moved on. While there is room, a move in the picture alone is enough."""
        if not self.views:
            return True
        in_picture = abs(now.centre - self.views[-1].centre) if len(self.views) < VIEWS else 0
        return max(abs(now.flown - self.views[-1].flown), in_picture) > self.span

    def find(self, track: Track, frame: Rgb) -> Point | None:
        """Returns the target's centre if it can still be seen where it would have stopped or where it is expected."""
        if len(self.views) < 2 or self.template is None or not np.ptp(self.template):
            return None
        now, (height, width) = track.now, frame.shape[:2]
        for near in (track.over_ground.place - track.over_ground.velocity * track.unseen, now.centre):
            if not (0 <= near.real <= width and 0 <= near.imag <= height):
                continue
            around = patch(frame, near, self.span, TEMPLATE_PX + 2 * SEARCH_PX)
            _, likeness, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(around, self.template, cv2.TM_CCOEFF_NORMED))
            centre = near + complex(x - SEARCH_PX, y - SEARCH_PX) * self.span / TEMPLATE_PX
            flown = now.flown + centre - now.centre
            if likeness < LEAST_LIKENESS:
                continue
            if 1 - likeness < MOST_DIFFERENCE * (1 - self.likeness_to_scenery(frame, centre, flown)):
                return centre
        return None

    def likeness_to_scenery(self, frame: Rgb, centre: Point, flown: Point) -> float:
        """Returns the best correlation of a patch with the earlier views, or 1 if none of them shows that place.

        Every view is searched, since under a plain sky the alignment may follow the target and so misplace them.
        """
        if not any(1 < abs(flown - view.flown) / view.span < VIEW_SIZES / 2 - 1 for view in self.views):
            return 1
        return max(view.likeness_to(patch(frame, centre, view.span, TEMPLATE_PX)) for view in self.views)
