"""Digests by which a run or a score remembers what it used. They are stored, so none may ever change."""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

from yolomg.cache.records import Record

VERSION_1_KEYS = ("source", "frames", "width", "height", "fps", "label_rules")
LABEL_KEYS = ("labelled", "frame", "xyxy", "class_id")


class Pin(NamedTuple):
    videos: str
    """Changes with the videos' names or frames."""
    labels: str
    """Changes with the classes, the boxes, or which frames are labelled."""
    maps: str
    """The motion recipe's key."""


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def boxes_of(video: Record) -> Record | None:
    """A video's labels without their tracks, which change neither training nor AP."""
    return video["labels"] and {key: video["labels"][key] for key in LABEL_KEYS}


def identities_of(video: Record) -> frozenset[str]:
    """All that a video is known by. Two videos that share one are the same footage."""
    return frozenset(video[key] for key in ("source", "fingerprint", "footage") if key in video)


def version_1_digest(videos: Iterable[Record]) -> str:
    """Of the records as version 1 wrote them, which is what its checkpoints hold."""
    records = ({key: video[key] for key in VERSION_1_KEYS} | {"labels": boxes_of(video)} for video in videos)
    return hashlib.sha256(b"".join(json.dumps(record).encode() for record in records)).hexdigest()
