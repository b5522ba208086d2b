"""Finds the track, if any, that already holds the target in a box."""

from bisect import bisect_left

import numpy as np

from yolomg.results.review import Card, Review
from yolomg.results.review_labels import is_added, on_one_target


class Neighbours:
    """Holds one video's tracks as they are now, except for added ones that were rejected. Later edits do not show."""

    def __init__(self, review: Review, video: str) -> None:
        cards = (card for card in review.cards().values() if card.video == video)
        held = (card for card in cards if not (is_added(card) and card.verdict == "nothing"))
        self.tracks = [(card, review.track(card.note.id)) for card in held]

    def at(self, frame: int, box: np.ndarray) -> Card | None:
        for card, track in self.tracks:
            if track.frames[0] <= frame <= track.frames[-1]:
                row = bisect_left(track.frames, frame)
                if track.frames[row] == frame and on_one_target(box, np.array(track.boxes[row])):
                    return card
        return None
