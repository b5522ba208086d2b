"""The folder that `predict` writes: where its files lie, and which of them a run moves aside."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from yolomg.core.files import making_way, move_file, same_content, sweep_temporaries, write_atomically
from yolomg.core.locations import RECORDS, SUMMARY, VERDICTS_FILE
from yolomg.formats.summary import Summary, record_stem
from yolomg.results.outputs import OutputFormat, formats_for
from yolomg.results.records import Records
from yolomg.results.review import Review
from yolomg.results.writing import FRAME_DIGITS

PARTIAL = "PARTIAL.txt"
NOTES = ("summary.journal", PARTIAL, SUMMARY)
"""These files describe the whole folder. An earlier release left summary.journal behind when it was killed."""
TIMINGS = re.compile(rb'"(frames_per_second|stamp)": [^,]*,|"ms_per_frame": \{[^}]*\}')


def same_results(first: Path, second: Path) -> bool:
    """Tells whether two files are the same apart from the timings in a summary or a record, which always differ."""
    has_timings = first.name == SUMMARY or first.match(f"{RECORDS}/*.json")
    if has_timings and first.is_file() and second.is_file():
        return TIMINGS.sub(b"", first.read_bytes()) == TIMINGS.sub(b"", second.read_bytes())
    return same_content(first, second)


def move_into(source: Path, folder: Path) -> None:
    """Moves all that is in `source` to the same places in `folder`. A folder that is new there arrives in one step."""
    for path in source.glob("*"):
        target = folder / path.name
        if not path.is_dir():
            move_file(path, target)
            continue
        try:
            path.replace(target)
        except OSError:  # The folder is there already, or on another disk.
            target.mkdir(exist_ok=True)
            move_into(path, target)


@dataclass(frozen=True)
class ResultsFolder:
    """A folder that `predict` writes. The methods name files by their paths relative to it."""

    path: Path

    @property
    def records(self) -> Records:
        return Records(self.path)

    @property
    def summary(self) -> Path:
        return self.path / SUMMARY

    def occupying(self, name: str) -> list[str]:
        """Returns this name if anything has it, or else the name of a file that lies where its folder belongs."""
        no_folders = [str(parent) for parent in Path(name).parents[:-1] if not (self.path / parent).is_dir()]
        return [taken for taken in (name, *no_folders) if os.path.lexists(self.path / taken)]

    def files_in(self, form: OutputFormat, video: str) -> Iterator[str]:
        """Yields the names that a video's files in this format have taken. In a folder, only numbered files count."""
        name = form.path_of(video)
        if form.is_a_folder and (self.path / name).is_dir():
            files = (self.path / name).glob(f"{'[0-9]' * FRAME_DIGITS}*{Path(form.files).suffix}")
            yield from (f"{name}/{file.name}" for file in files if file.stem.isdecimal())
        else:
            yield from self.occupying(name)

    def files_of(self, videos: Iterable[str], save: Collection[str], kept: Collection[str] = ()) -> list[str]:
        """Returns the records and own files of the videos that are not `kept`, in an order that is safe to move.

        A record goes first, since it says that its files are whole. That is not so beside a folder `.staged`, from
        which an earlier release had yet to copy them.
        """
        names = []
        for video in videos:
            stem = record_stem(video)
            names += [] if video in kept else [f"{stem}.json", f"{stem}.rows"]
            if video not in kept or (self.path / f"{stem}.staged").exists():
                names += [name for form in formats_for(save, per_video=True) for name in self.files_in(form, video)]
                names.append(f"{stem}.staged")
        return [name for name in names if os.path.lexists(self.path / name)]

    def shared_files(self, save: Collection[str]) -> list[str]:
        """Returns the files that belong to all the videos and are there."""
        tables = [form.path_of() for form in formats_for(save, per_video=False)]
        class_lists = [form.class_list for form in formats_for(save) if form.class_list]
        return [taken for name in (*tables, *class_lists, *NOTES) for taken in self.occupying(name)]

    def in_the_way_of(self, videos: Collection[str], save: Collection[str], kept: Collection[str]) -> list[str]:
        """Returns the earlier results, and whatever lies where these videos' would go, but not what is `kept`."""
        earlier, saved = {*self.records.all()}, {*(self.records.settings() or {}).get("save", ())}
        with suppress(OSError, ValueError):
            summary = Summary.model_validate(json.loads(self.summary.read_bytes()))
            earlier, saved = earlier | {*summary.videos}, saved | {*summary.save}
        # A summary that someone has edited must not lead out of its folder.
        inside = sorted(name for name in earlier if all(part[:1] not in ("", ".") for part in name.split("/")))
        own = [*self.files_of(inside, saved, kept), *self.files_of(videos, save, kept)]
        return [*dict.fromkeys(own), *self.shared_files({*saved, *save})]

    @contextmanager
    def making_way(self, names: Sequence[str]) -> Iterator[None]:
        """Moves these files aside, into a folder that `review` can open if there are records among them."""
        if (self.path / VERDICTS_FILE).is_file():
            Review(self.path).keep()  # The records that go may have tracks that the log does not hold yet.
        with making_way(self.path, names, same_results) as aside:
            if aside and (aside / RECORDS).is_dir() and (settings := self.records.settings()):
                Records(aside).save_settings(settings)
            try:
                yield
            finally:
                parents = {parent for name in names for parent in Path(name).parents[:-1]}
                for parent in sorted(parents | {Path(RECORDS)}, reverse=True):
                    with suppress(OSError):  # Unless it is empty.
                        (self.path / parent).rmdir()

    def save_class_lists(self, save: Collection[str], classes: Sequence[str]) -> None:
        for form in formats_for(save):
            if form.class_list and len(classes) >= form.fewest_classes:
                (path := self.path / form.class_list).parent.mkdir(exist_ok=True)
                write_atomically(path, [f"{name}\n".encode(errors="replace") for name in classes])

    def save_summary(self, summary: Summary, problems: Sequence[str]) -> None:
        """Saves summary.json, and marks the results as partial if there are any `problems`."""
        content = summary.model_dump(exclude={"cache", "split", "stride", "doubts"}) | {"partial": bool(problems)}
        for key in "trained_on", "validated_on":  # These long lists go last, so that a reader meets the counts first.
            content[key] = content.pop(key)
        write_atomically(self.summary, [json.dumps(content, indent=1).encode(), b"\n"])
        sweep_temporaries(self.path)
        if problems:
            text = "\n".join(["These detections are partial.", *problems, ""])
            (self.path / PARTIAL).write_text(text, "utf-8", "replace")
        else:
            (self.path / PARTIAL).unlink(missing_ok=True)
