"""Joins the detections of one video into tracks. It passes no judgement on them."""

from collections import defaultdict

import numpy as np

from yolomg.core.boxes import are_centred_in, centres, sides
from yolomg.core.detections import Found
from yolomg.motion.alignment import Status
from yolomg.motion.camera import one_frame_on, project
from yolomg.motion.pairs import Pair
from yolomg.tracking.association import assign
from yolomg.tracking.cuts import CutDetector
from yolomg.tracking.hovering import HoverMatcher
from yolomg.tracking.track import PATIENCE_SECONDS, Point, Step, Track, as_points, as_xy

CONTINUES, STARTS, CLEAR = 0.04, 0.2, 0.6
"""From these shares of the threshold up, a detection continues a track, starts one, and shows its target clearly."""
LONGEST_SKIP_SECONDS = 3 * PATIENCE_SECONDS


def without_parts(found: Found) -> Found:
    """Drops the boxes that are centred in a more confident box of their class, as a large drone's rotors are."""
    inside, same_class = are_centred_in(found.xyxy, found.xyxy), found.class_id[:, None] == found.class_id
    is_part = np.tril(inside & same_class, -1).any(1)  # The earlier rows are the more confident.
    return found.take(~is_part)


class Linker:
    """Keeps the live tracks of one video. For each frame, call `move_on` and then `link`."""

    def __init__(self, step: int, threshold: float) -> None:
        self.step, self.threshold, self.cuts = step, threshold, CutDetector()
        self.tracks: list[Track] = []
        self.matchers = defaultdict[Track, HoverMatcher](HoverMatcher)
        self.latest: tuple[int, float] | None = None
        self.follows_a_cut = False

    def move_on(self, pair: Pair) -> None:
        """Predicts every track's place in this frame. Over skipped frames, the camera is taken to keep its pace."""
        number, seconds = self.latest or (pair.number - 1, pair.seconds)
        self.latest = pair.number, pair.seconds
        frames, camera = pair.number - number, pair.alignment
        if pair.follows_a_break or pair.seconds - seconds > LONGEST_SKIP_SECONDS:
            self.end(self.tracks)
        if not self.tracks:
            return
        is_aligned = camera.status[0] < Status.FAILED
        spanned = [track.step_of(pair.number - self.step) if is_aligned else None for track in self.tracks]
        bases = [step or track.now for step, track in zip(spanned, self.tracks, strict=True)]
        places = as_xy([base.centre + base.shift for base in bases])
        at_its_pace = places + frames * (one_frame_on(places, camera, self.step) - places)
        is_exact = np.array([[step is not None] for step in spanned])
        resting = np.where(is_exact, project(places, camera.homographies[0]), at_its_pace)
        for track, base, place in zip(self.tracks, bases, as_points(resting), strict=True):
            track.move_on(pair.number, pair.seconds, place, base.seconds)

    def link(self, found: Found, pair: Pair) -> list[Track]:
        """Returns the tracks that have a step in this frame, with those that end in it."""
        found = without_parts(found.take(found.confidence >= CONTINUES * self.threshold))
        places, sizes, scores = as_points(centres(found.xyxy)), as_points(sides(found.xyxy)), found.confidence.tolist()
        rows, clear = assign(self.tracks, found, self.threshold), CLEAR * self.threshold
        self.follows_a_cut = self.cuts.is_before(pair.frame) and pair.alignment.status[0] >= Status.FAILED
        if self.follows_a_cut:
            # Only a target that is plainly still there keeps its track.
            rows = {track: row for track, row in rows.items() if scores[row] >= clear}
            self.end([track for track in self.tracks if track not in rows])
        seen_clearly = [place for place, score in zip(places, scores, strict=True) if score >= clear]
        for track in self.tracks:
            row = rows.get(track)
            if row is not None and scores[row] >= clear:
                self.see(track, pair, places[row], sizes[row], scores[row])
            elif not self.hold(track, pair, seen_clearly) and row is not None:
                track.found_at(places[row], sizes[row], scores[row])
        strong_rows = np.flatnonzero(found.confidence >= STARTS * self.threshold).tolist()
        for row in sorted(set(strong_rows) - set(rows.values())):
            first = Step(pair.number, pair.seconds, places[row], sizes[row], 0, scores[row], filled=False)
            self.tracks.append(Track(first, int(found.class_id[row])))
        for track in (present := list(self.tracks)):
            track.forget_before(pair.seconds - LONGEST_SKIP_SECONDS)
        self.end([track for track in present if track.is_lost or self.is_hopeless(track)])
        return present

    def is_hopeless(self, track: Track) -> bool:
        """Says whether a track is too faint to keep. A stone or a corner would otherwise continue it for good."""
        return track.level < STARTS * self.threshold

    def see(self, track: Track, pair: Pair, place: Point, size: Point, score: float) -> None:
        """Continues a track with a clear detection.

        Both stages doubt whatever stands still, so a target that has flown here and stopped keeps its confidence.
        """
        matcher = self.matchers[track]
        track.now.is_held = track.has_stopped and matcher.find(track, pair.frame) is not None
        track.found_at(place, size, max(score, matcher.score) if track.now.is_held else score)
        if track.level >= self.threshold:
            matcher.remember(track, pair.frame)

    def hold(self, track: Track, pair: Pair, taken: list[Point]) -> bool:
        """Continues a track by its template and returns True, unless another track's clear detection lies there."""
        matcher = self.matchers.get(track)
        if not matcher or (centre := matcher.find(track, pair.frame)) is None:
            return False
        half = track.now.size / 2
        if any(abs((place - centre).real) < half.real and abs((place - centre).imag) < half.imag for place in taken):
            return False
        track.found_at(centre, track.now.size, matcher.score, filled=True)
        track.now.is_held = True
        return True

    def end(self, tracks: list[Track]) -> None:
        for track in tracks:
            track.has_ended = True
            self.matchers.pop(track, None)
        self.tracks = [track for track in self.tracks if not track.has_ended]
