"""What the page is told of a review."""

import shlex
from typing import Any

import numpy as np

from yolomg.results.review import Card, Review


def card_for_page(card: Card) -> dict[str, Any]:
    note = card.note
    told = {"id": note.id, "number": note.number, "frames": note.frames, "seconds": note.seconds, "size": note.size}
    judged = {"confidence": note.confidence, "model": note.verdict, "verdict": card.verdict}
    return told | judged | {"video": card.video, "origin": card.origin}


def board_of(review: Review) -> dict[str, Any]:
    """The cards nearest to the threshold come first."""
    cards = sorted(review.cards().values(), key=lambda card: abs(card.note.confidence - review.threshold))
    videos = [
        footage.model_dump(include={"key", "name", "size", "aspect", "fps", "frames"})
        | {"missing": None if review.places_of(key) else footage.paths[0]}
        for key, footage in sorted(review.videos().items(), key=lambda item: item[1].name)
    ]
    return {
        "folder": shlex.quote(str(review.folder)),
        "version": review.version,
        "threshold": review.threshold,
        "hasRecords": bool(review.settings),
        "linked": review.settings.get("link", True),
        "videos": videos,
        "cards": list(map(card_for_page, cards)),
    }


def boxes_in(review: Review, video: str, frames: range) -> dict[str, dict[int, list[float]]]:
    """Of each track that is seen in these frames."""
    boxes = {}
    for id, (note, its_video, *_) in review.cards().items():
        if its_video == video and note.frames[0] < frames.stop and note.frames[1] >= frames.start:
            track = review.track(id)
            some = slice(*np.searchsorted(track.frames, [frames.start, frames.stop]))
            boxes[id] = dict(zip(track.frames[some], map(list, track.boxes[some]), strict=True))
    return boxes
