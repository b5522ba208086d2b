"""A folder of results under review: the model's tracks, and those that a person has judged, split or added."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolomg.core.boxes import sides
from yolomg.core.detections import VERDICTS
from yolomg.core.errors import InputError
from yolomg.core.locations import RECORDS, VERDICTS_FILE
from yolomg.core.version import digest_of
from yolomg.results.records import Records, VideoRecord
from yolomg.results.tracks import TrackNote, drone_confidence, tallies_of
from yolomg.results.verdicts import SPLIT, Event, Footage, Log, Track, Verdict
from yolomg.video.card import read_card
from yolomg.video.source import Recording, fingerprint, stamp

SURE_SHARE = 0.5
"""Of a track's best confidence. Below that and the threshold, it may have strayed from its target."""


class Outdated(InputError):
    """What was asked for is no longer there."""


class Card(NamedTuple):
    note: TrackNote
    video: str
    origin: str
    verdict: str | None
    by: str | None


def is_results(folder: Path) -> bool:
    return (folder / RECORDS).is_dir() or (folder / VERDICTS_FILE).is_file()


@lru_cache(maxsize=4096)
def fingerprint_at(path: Path, _stamp: str) -> str:
    return fingerprint(path)


def holds(path: Path, footage: Footage) -> bool:
    with suppress(OSError, InputError):
        return (now := stamp(path)) == footage.stamp or fingerprint_at(path, now) == footage.fingerprint
    return False


def track_of(
    video: str, origin: str, frames: Iterable[int], seconds: Iterable[float], boxes: np.ndarray, **like: object
) -> Track:
    """One that a person made. `like` has the fields of its note that it inherits."""
    numbers, times, corners = list(frames), list(seconds), boxes.round(1).tolist()
    own = {
        "id": digest_of([video, origin, numbers, corners]),
        "frames": (numbers[0], numbers[-1]),
        "seconds": (times[0], times[-1]),
        "size": round(float(sides(boxes).max(1).mean()), 1),
    }
    note = {"number": None, "confidence": 0, "verdict": ""} | like | own
    track = {"note": note, "video": video, "origin": origin, "frames": numbers, "seconds": times, "boxes": corners}
    return Track.model_validate(track | {"sure": [True] * len(numbers)})


class Review:
    """Not for two threads at once."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.records, self.log = folder, Records(folder), Log(folder)
        self.records_at: int | None = -1
        self.moved_to: dict[str, str] = {}
        self.refresh()

    @property
    def version(self) -> str:
        return f"{self.records_at}-{self.log.read_to}"

    def refresh(self) -> None:
        """Takes in what another review, or another `predict`, has done meanwhile."""
        self.log.catch_up()
        changed_at = self.records.path.stat().st_mtime_ns if self.records.path.is_dir() else None
        if changed_at == self.records_at:
            return
        self.records_at, self.settings = changed_at, self.records.settings() or {}
        self.threshold: float = self.settings.get("confidence", 0.5)
        self.sources = {record.key: record for record in self.records.all().values() if record.identities}
        self.predicted = {key: self.footage_of(record) for key, record in self.sources.items()}
        self.notes = {note.id: (key, note) for key, record in self.sources.items() for note in record.tracks}

    def footage_of(self, record: VideoRecord) -> Footage:
        summary, classes = record.summary, self.settings.get("classes", VERDICTS[:1])
        return Footage(
            **record.model_dump(include={"name", "track", "stamp", "size", "fps"}),
            key=record.key,
            paths=[record.path, record.relative],
            fingerprint=record.identities[-1],
            aspect=summary.reading.get("aspect", 1),
            frames=summary.frames + sum(stop - start for start, stop in summary.lost),
            weights=self.records.weights() or "",
            classes=classes[:1] if self.settings.get("birds") else classes,
        )

    def videos(self) -> dict[str, Footage]:
        return self.log.footage | self.predicted

    def places_of(self, key: str) -> list[Path]:
        """Those that exist."""
        seen = (path for known in (self.predicted, self.log.footage) if key in known for path in known[key].paths)
        places = (Path(os.path.abspath(self.folder / path)) for path in filter(None, (self.moved_to.get(key), *seen)))
        return [place for place in dict.fromkeys(places) if place.exists()]

    def recording(self, key: str) -> Recording:
        footage = self.videos()[key]
        for place in self.places_of(key):
            if holds(place, footage):
                return Recording(place, footage.track)
        raise Outdated(f"{footage.paths[0]} has been moved or changed. Name the folder that holds it with --data.")

    def look_in(self, data: Path) -> list[Footage]:
        """For the videos that are not where they were. Returns those found, with their new places."""
        if not data.exists():
            raise InputError(f"{data}: no such folder.")
        by_name, found = defaultdict(list), []
        for path in read_card(data).videos.values() if data.is_dir() else [data]:
            by_name[path.name.casefold()].append(path.absolute())
        for key, footage in self.videos().items():
            if not any(holds(place, footage) for place in self.places_of(key)):
                alike = sorted(
                    by_name[Path(footage.paths[0]).name.casefold()], key=lambda path: footage.name not in str(path)
                )
                for path in islice((path for path in alike if holds(path, footage)), 1):
                    self.moved_to[key] = str(path)
                    found.append(footage.model_copy(update={"paths": [str(path)], "stamp": stamp(path)}))
        return found

    def cards(self) -> dict[str, Card]:
        """By their ids, without the tracks that have been split."""
        every = {id: (note, key, "model") for id, (key, note) in self.notes.items()}
        every |= {
            id: (track.note, track.video, track.origin) for id, track in self.log.tracks.items() if id not in every
        }
        cards = {id: Card(*card, *self.log.verdicts.get(id, (None, None))) for id, card in every.items()}
        return {id: card for id, card in cards.items() if card.verdict != SPLIT}

    def track(self, id: str) -> Track:
        if id in self.log.tracks:
            return self.log.tracks[id]
        with suppress(KeyError, OSError, ValueError):
            (key, note), has_birds = self.notes[id], bool(self.settings.get("birds"))
            rows = self.records.rows(self.sources[key], *note.rows)
            rows = rows[rows["track_id"] == note.number]
            if len(rows) and tallies_of([rows], has_birds)[note.number or 0].note(key, has_birds).id == id:
                confidence = drone_confidence(rows, has_birds)
                sure = confidence >= min(self.threshold, SURE_SHARE * confidence.max())
                columns = {
                    "seconds": rows["seconds"].round(3),
                    "boxes": rows["xyxy"].astype(float).round(2),
                    "sure": sure,
                }
                lists = {name: column.tolist() for name, column in (columns | {"frames": rows["frame"]}).items()}
                return Track(note=note, video=key, origin="model", **lists)
        raise Outdated("That track is no longer among these results, which have changed.")

    def do(self, by: str, verdicts: Mapping[str, str | None], made: Iterable[Track] = ()) -> Event:
        made = list(made)
        known = {*self.log.tracks, *(track.note.id for track in made)}
        tracks = [*made, *(self.track(id) for id in verdicts if id not in known)]
        videos = self.videos()
        footage = [videos[key] for key in sorted({track.video for track in tracks} - self.log.footage.keys())]
        self.log.add(
            event := Event.model_validate({"by": by, "verdicts": verdicts, "tracks": tracks, "footage": footage})
        )
        return event

    def judge(self, ids: Iterable[str], verdict: Verdict | None, by: str) -> Event:
        verdicts = dict.fromkeys(ids, verdict)
        if any(self.log.verdicts.get(id, (None,))[0] == SPLIT for id in verdicts):
            raise Outdated("That track has been split meanwhile.")
        return self.do(by, verdicts)

    def split(self, id: str, frame: int, by: str) -> Event:
        """`frame` is the first of the second part. Neither part has a verdict."""
        whole = self.track(id)
        if not 0 < (cut := int(np.searchsorted(whole.frames, frame))) < len(whole.frames):
            raise InputError("A track can be split only after its first frame, and up to its last.")
        like, parts = whole.note.model_dump(include={"number", "confidence", "verdict", "class_id"}), []
        for some in (slice(cut), slice(cut, None)):
            parts.append(
                track_of(
                    whole.video, "split", whole.frames[some], whole.seconds[some], np.array(whole.boxes[some]), **like
                )
            )
            parts[-1].sure = whole.sure[some] if any(whole.sure[some]) else parts[-1].sure
        return self.do(by, {id: SPLIT} | {part.note.id: None for part in parts}, parts)

    def undo(self, event: str | None, by: str) -> Event:
        """Returns the event that was undone: that one, or else the latest."""
        if not (undone := self.log.events.get(event or next(reversed(self.log.events), ""))):
            raise InputError("There is nothing to undo.")
        later = list(self.log.events.values())[list(self.log.events).index(undone.id) + 1 :]
        if any(one.verdicts.keys() & undone.verdicts.keys() for one in later):
            raise Outdated("Those tracks have been judged again since, in another tab.")
        self.log.add(Event(by=by, undoes=undone.id))
        return undone
