"""What the summary.json of `predict` says of the results beside it, where those are read as labels."""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, LabelFile
from yolomg.datasets.formats.parsing.json_files import load_json

SUMMARY = "summary.json"
JOURNAL = "summary.journal"
"""What has happened since the summary was saved. Only a run that is going on or was killed has one."""


class PredictedFrames(NamedTuple):
    frames: int
    """How many frames were looked at."""
    has_gaps: bool
    """Whether others between those were skipped."""


def journal_entries(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Without any that a kill or a full disk cut short."""
    for line in lines:
        with suppress(ValueError):
            if isinstance(entry := json.loads(line), dict):
                yield entry


@lru_cache(maxsize=4)
def videos_in_summary(folder: str, read: Callable[[str], bytes | None]) -> dict[str, PredictedFrames]:
    """Empty unless `predict` wrote a summary there. It is kept, as a video has a YOLO file for every frame."""
    with suppress(InputError, OSError, KeyError, TypeError, AttributeError, ValueError, RecursionError):
        summary = load_json(LabelFile("", posixpath.normpath(posixpath.join(folder, SUMMARY)), read))
        if summary.keys() >= {"save", "weights", "videos"}:
            journal = journal_entries((read(posixpath.normpath(posixpath.join(folder, JOURNAL))) or b"").splitlines())
            videos = summary["videos"] | {entry["video"]: entry["record"] for entry in journal if "video" in entry}
            return {
                name: PredictedFrames(int(record["frames"]), bool(record.get("skipped")))
                for name, record in videos.items()
            }
    return {}


def predicted_videos(file: LabelFile, depth: int) -> dict[str, PredictedFrames]:
    """By their names in lower case, for a file that `predict` would have put `depth` folders below its summary."""
    return videos_in_summary(posixpath.join(posixpath.dirname(file.name), *[".."] * depth), file.read)


def mark_predicted_frames(processed: PredictedFrames, found: Annotations, first_frame: int) -> None:
    """For formats that list only boxes. A frame without one is empty if it is known to have been looked at."""
    found.by_position = True
    found.reviewed.append(range(0) if processed.has_gaps else range(first_frame, first_frame + processed.frames))
