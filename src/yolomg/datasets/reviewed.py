"""Reviewed results as a dataset: the videos in which some track has been judged."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.errors import InputError
from yolomg.core.labels import EXCUSED, IGNORED, Labels
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.descriptor import REVIEWED, Descriptor
from yolomg.results.review import Card, Outdated, Review
from yolomg.video.discover import FURTHER_TRACK, video_name

BACKGROUND = -3
"""For a track that was judged to be nothing. Its boxes push excused ones aside, and are then left out."""
SAME_TARGET_PX = 3
"""Two boxes are on one target if each holds the centre of the other, or those are this near."""


class ReviewedDescriptor(Descriptor):
    @property
    def label_source(self) -> str:
        return REVIEWED


def without_doubles(frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The rows to keep, by frame. Of two on one target, as two runs of `predict` give, the earlier row stays."""
    order, kept = np.argsort(frames, kind="stable"), []
    for rows in np.split(order, np.flatnonzero(np.diff(frames[order])) + 1):
        middles, halves = centres(boxes[rows]), np.maximum(sides(boxes[rows]) / 2, SAME_TARGET_PX)
        overlaps = (np.abs(middles[:, None] - middles) < np.minimum(halves[:, None], halves)).all(2)
        kept.append(rows[~np.tril(overlaps, -1).any(1)])
    return np.concatenate(kept)


@dataclass(frozen=True)
class ReviewedDataset(Dataset):
    review: Review
    keys: dict[str, str]
    """Of each video's footage, by its name here."""

    @cached_property
    def cards(self) -> dict[str, list[Card]]:
        """By the key of their footage, from the latest verdict to the first, and then those without one."""
        cards, every = defaultdict(list), self.review.cards()
        judged = [every.pop(id) for id in reversed(self.review.log.verdicts) if id in every and every[id].verdict]
        for card in [*judged, *(every[id] for id in sorted(every))]:
            cards[card.video].append(card)
        return cards

    @cached_property
    def places(self) -> tuple[dict[str, Path], list[str]]:
        """Of the videos that are there, and why each of the others is not."""
        found, causes = {}, []
        for name, key in self.keys.items():
            try:
                path, track = self.review.recording(key)
                found[name.rpartition(FURTHER_TRACK)[0] or name if track is not None else name] = path
            except Outdated as error:
                causes.append(str(error))
        return found, causes

    def find_videos(self, known: Collection[str] = ()) -> dict[str, Path]:
        found, causes = self.places
        if not found:
            raise InputError("\n".join(causes))
        return dict(found)

    def left_out(self) -> list[str]:
        unjudged, (_, missing) = len(self.review.videos()) - len(self.keys), self.places
        return [f"Left out, as nothing in them has been judged: {unjudged:,} video(s)."] * bool(unjudged) + missing

    def own_labels(self, video: str, frames: int) -> Labels | None:
        """A drone is a target, a bird is ignored, and a track that nobody judged is excused. All else is background.

        A video whose verdicts have all been taken back has no labelled frame.
        """
        if video not in self.keys:
            return None
        rows, cards = [np.empty((0, 7))], self.cards[self.keys[video]]
        seen_frames = self.review.videos()[self.keys[video]].frames
        if not any(card.verdict for card in cards):
            cards, seen_frames = [], 0
        for number, card in enumerate(cards, 1):
            track = self.review.track(card.note.id)
            kind = {"drone": card.note.class_id, "bird": IGNORED, "nothing": BACKGROUND, None: EXCUSED}[card.verdict]
            kinds = np.where(np.array(track.sure) | (card.verdict != "drone"), kind, EXCUSED)
            rows.append(np.column_stack([track.frames, track.boxes, kinds, np.full(len(kinds), number)]))
        table = np.concatenate(rows)
        table = table[np.argsort(table[:, 5] == EXCUSED, kind="stable")]
        table = table[without_doubles(table[:, 0], table[:, 1:5])]
        table = table[(table[:, 5] != BACKGROUND) & (table[:, 0] < frames)]
        labelled = np.arange(frames) < seen_frames
        frame, class_id, track_id = table[:, [0, 5, 6]].astype(int).T
        return Labels(
            labelled, frame, table[:, 1:5].astype(np.float32), class_id, np.where(class_id == EXCUSED, -1, track_id)
        )

    def origin_of(self, video: str) -> dict[str, Any]:
        if video not in self.keys:
            return {}
        cards, footage = self.cards[self.keys[video]], self.review.log.footage[self.keys[video]]
        verdicts = [
            {"track": number, "predicted_as": card.note.number, "origin": card.origin}
            | {
                "first_frame": card.note.frames[0],
                "last_frame": card.note.frames[1],
                "verdict": card.verdict,
                "by": card.by,
            }
            for number, card in enumerate(cards, 1)
            if card.verdict
        ]
        unjudged = len(cards) - len(verdicts)
        return {
            "review": {
                "boxes": "model-labelled",
                "weights": footage.weights,
                "verdicts": verdicts,
                "unjudged": unjudged,
            }
        }


def reviewed_dataset(folder: Path, data: Path | None) -> ReviewedDataset:
    """`data` is where to look for videos that have moved."""
    review = Review(folder := Path(os.path.abspath(folder)))
    if data:
        review.look_in(data)
    judged = {track.video for event in review.log.history for track in event.tracks}
    if not any(card.verdict for card in review.cards().values()):
        raise InputError(f"{folder}: none of its tracks has been judged. Do that with `yolomg review {folder}`.")
    footage, uses, keys = [one for key, one in review.log.footage.items() if key in judged], Counter[str](), {}
    for one in footage:
        keys[f"{one.name}-{one.key[:6]}" if uses[one.name.casefold()] else one.name] = one.key
        uses[one.name.casefold()] += 1
    if len({tuple(one.classes) for one in footage}) > 1:
        raise InputError(f"{folder}: its verdicts are on the tracks of weights with different classes.")
    names = sorted(keys)
    descriptor = ReviewedDescriptor(
        name=video_name(folder),
        videos=[],
        classes=footage[0].classes,
        ignore=[],
        splits={"train": names},
        subsets={REVIEWED: names},
    )
    return ReviewedDataset(descriptor, folder, folder, review, keys)
