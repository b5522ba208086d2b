"""Reads what training runs have saved, quickly and without torch. `yolomg.runs` lists them."""

import csv
import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from yolomg.core.errors import InputError, suggestion
from yolomg.core.files import REPLACED
from yolomg.core.locations import RUNS

CONFIG, RESULTS, STATE = "config.yaml", "results.csv", "state.json"
MACHINE_SETTINGS = {"device", "workers", "stage", "compile", "tensorboard", "mlflow", "wandb"}
"""These settings say how a run is carried out, not what it is, so they may change when it is resumed."""
SCORES = {"ap50": "AP50", "ap_centre": "AP by centre", "ap50_95": "AP50-95"}
SCORES |= {"precision": "Precision", "recall": "Recall"}
FINISHED = ("finished", "ended early")
SILENT_SECONDS = 15 * 60
"""A run reports every two minutes, so one that has been silent for this long was probably killed."""
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
Row = dict[str, Any]
"""A row of results.csv or of the list of runs holds a value for each column's name."""


class SavedRun(os.PathLike[str]):
    """Reads a run's folder, and stands for that folder wherever a path or weights are asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        """The run is in this folder."""

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"Run({str(self)!r})"

    @property
    def best(self) -> Path:
        """The checkpoint that validation chose is at this path."""
        return self.path / "weights" / "best.pt"

    @property
    def last(self) -> Path:
        """The latest checkpoint is at this path."""
        return self.path / "weights" / "last.pt"

    @property
    def history(self) -> list[Row]:
        """Returns the rows of results.csv, as dicts of numbers with None for an empty cell."""
        return list(reversed([*self.rows_from_the_last()]))

    def rows_from_the_last(self) -> Iterator[Row]:
        """Yields the rows of results.csv backwards, and parses only those that are taken."""
        try:
            header, *lines = (file := self.path / RESULTS).read_text(encoding="utf-8-sig").splitlines()
            columns = next(csv.reader([header]))
            for cells in filter(any, csv.reader(reversed(lines))):
                row = dict(zip(columns, map(number, cells), strict=True))
                if row.get("step") is None or row.get("seconds") is None:
                    raise ValueError
                yield row
        except FileNotFoundError:
            return
        except (ValueError, csv.Error):
            raise InputError(f"{file}: damaged. Restore it, or delete it to go on without its rows.") from None

    def described(self) -> dict[str, Any]:
        """Returns config.yaml. Most of its sections are the same in many runs, so each is parsed only once."""
        sections = re.split(rb"(?m)^(?=\w)", (self.path / CONFIG).read_bytes())
        return {key: value for section in sections for key, value in parsed(section).items()}

    def settings(self) -> dict[str, Any]:
        """Returns all that decides the weights: the settings, and short digests of the labels and the code."""
        try:
            described = self.described()
            settings = {key: value for key, value in described["config"].items() if key not in MACHINE_SETTINGS}
            labels = [cache["pins"]["labels"][:6] for cache in described.get("caches", ()) if cache.get("pins")]
            code = [digest.partition("+")[2][:6] for digest in described.get("code", ())]
            origin = {"trained_on": described["dataset"], "labels": labels, "code": code}
        except (yaml.YAMLError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.path / CONFIG}: damaged, so the run's settings are unknown.") from None
        return origin | settings | ({"epochs": None} if settings.get("minutes") else {})

    def status(self) -> dict[str, Any]:
        """Reads the state from state.json, or from last.pt for a killed run or one of an earlier release."""
        status = {"state": "stopped"}
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads((file := self.path / STATE).read_bytes())
            status = saved | {"state": saved["state"]}
            if status["state"] != "running" or time.time() - file.stat().st_mtime < SILENT_SECONDS:
                return status
            status["state"] = "silent"
        return status | {"state": "finished"} if is_final(self.last) else status

    @property
    def state(self) -> str:
        """The state is one of running, finished, ended early, stopped, failed and silent."""
        return str(self.status()["state"])

    def summary(self) -> Row:
        """Returns the state, the validation scores of best.pt or else the latest, and the length of the run so far."""
        status, rows = self.status(), self.rows_from_the_last()
        last = next(rows, {})
        validated = (row for row in chain([last], rows) if row.get("ap50") is not None)
        scores = next((row for row in validated if row["step"] <= status.get("best_step", row["step"])), {})
        return {
            "run": str(self),
            "state": status["state"],
            **{key: scores.get(key) for key in SCORES},
            "validated_frames": scores.get("frames"),
            "training_epochs": last.get("epoch"),
            "training_minutes": last["seconds"] / 60 if last else None,
        }


def is_final(checkpoint: Path) -> bool:
    """Says whether there is such a checkpoint, and it holds no state to resume from.

    Its keys are in the first member of a zip file. Only that is read, since listing the members takes much longer.
    """
    member_start, resume_key = b"PK\3\4", b"X\6\0\0\0resume"  # As zip and pickle spell them.
    head = b""
    with suppress(OSError), checkpoint.open("rb") as file:
        while more := file.read(len(head) + (1 << 16)):
            head += more
            if (second_member := head.find(member_start, 1)) > 0:
                return resume_key not in head[:second_member]
    return False


@lru_cache
def parsed(section: bytes) -> dict[str, Any]:
    return yaml.load(section, YAML_LOADER) or {}


def number(text: str) -> float | None:
    if not text:
        return None
    return int(text) if text.isdecimal() else float(text)


def find_runs(folder: Path, depth: int = 3) -> list[SavedRun]:
    """Returns the folder itself if it is a run, and otherwise the runs in it, down to those of sweeps in runs/."""
    if os.path.isfile(folder / CONFIG) and os.path.isdir(folder / "weights"):
        return [SavedRun(folder)]
    with suppress(PermissionError):
        inside = sorted(entry.name for entry in os.scandir(folder) if entry.is_dir()) if depth else []
        return [run for name in inside if name != REPLACED for run in find_runs(folder / name, depth - 1)]
    return []


def as_setting(value: object) -> str:
    """Returns a value as `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(as_setting, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def differing(settings: Sequence[Mapping[str, object]]) -> list[str]:
    """Returns the keys that have more than one value among these runs' settings."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({str(one[key]) for one in settings if key in one}) > 1]


def runs(*folders: str | os.PathLike[str], by: str = "ap50") -> list[Row]:
    """List the runs in these folders, or in runs/, as flat rows of their state, validation scores and settings.

    The runs of each dataset stand together, with the highest score `by` first.
    """
    if by not in SCORES:
        raise InputError(f"Runs cannot be ranked by '{by}'. {suggestion(by, SCORES)}")
    places = [Path(folder).expanduser() for folder in folders]
    if absent := [place for place in places if not place.is_dir()]:
        raise InputError(f"{absent[0]}: no such folder.")
    found = {str(run): run for place in places or filter(Path.is_dir, [RUNS]) for run in find_runs(place)}
    rows = []
    for name, run in found.items():
        try:
            settings = {key: as_setting(one) if isinstance(one, list) else one for key, one in run.settings().items()}
            rows.append(run.summary() | settings)
        except (InputError, OSError, TypeError) as error:
            rows.append({"run": name, "state": "unreadable", "problem": str(error)})
    return sorted(rows, key=lambda row: (row.get("trained_on") or "~", row.get(by) is None, -(row.get(by) or 0)))
