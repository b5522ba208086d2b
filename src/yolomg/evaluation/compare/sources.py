"""Finds the scores that a path stands for, and the settings that led to each."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from yolomg.core.errors import InputError
from yolomg.core.version import digest_of_files
from yolomg.evaluation.reports.folder import RESULT, home_of, stored_result
from yolomg.evaluation.reports.result import Result

CONFIG = "config.yaml"


@dataclass(frozen=True)
class NamedScore:
    name: str
    result: Result
    settings: dict[str, Any]
    """Of training and of inference, as far as they are known. Another detector has none."""
    minutes: float | None
    """Of training."""


Ranking = Sequence[NamedScore]


def result_files(path: Path) -> list[Path]:
    """A result, a report's folder, a folder with reports under eval/, or weights or predictions that one has scored."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_dir():
        found = [path / RESULT] if (path / RESULT).exists() else sorted(path.glob(f"eval/*/{RESULT}"))
    elif path.suffix.lower() == ".json" and stored_result(path):
        found = [path]
    else:
        home, digest = home_of(path), digest_of_files([path])
        found = [file for file in sorted(home.glob(f"eval/*/{RESULT}")) if read_result(file).pins.file == digest]
    if not found:
        raise InputError(f"{path} holds no scores. Run `yolomg eval` on it first, or name the folder of its report.")
    return found


def read_result(file: Path) -> Result:
    if stored_result(file) is None:
        raise InputError(f"{file}: not a result of `yolomg eval`, or a damaged one.")
    try:
        return Result.read(file)
    except ValueError:
        raise InputError(f"{file} does not say all that it was scored against. Run `yolomg eval` again.") from None


def run_of(result: Result, file: Path) -> Path | None:
    """The run whose weights were scored: one that the report lies in, which may have moved, or the one it names."""
    if not result.weights:
        return None
    weights = Path(result.weights)
    for run in (*file.absolute().parents[:3], home_of(weights)):
        candidates = (run / "weights" / weights.name, run / weights.name) if (run / CONFIG).is_file() else ()
        if any(one.is_file() and digest_of_files([one]) == result.pins.file for one in candidates):
            return run
    return None


def training_settings(run: Path) -> dict[str, Any]:
    try:
        described = yaml.safe_load((run / CONFIG).read_bytes())
        settings = {"trained_on": described["dataset"]} | described["config"]
    except (yaml.YAMLError, KeyError, TypeError):
        raise InputError(f"{run / CONFIG}: damaged, so the run's settings are unknown.") from None
    return settings | ({"epochs": None} if settings.get("minutes") else {})  # A time budget replaces them.


def training_minutes(run: Path) -> float | None:
    with suppress(OSError, LookupError, ValueError, TypeError):
        rows = list(csv.DictReader((run / "results.csv").read_text(encoding="utf-8-sig").splitlines()))
        return float(rows[-1]["seconds"]) / 60
    return None


def inference_settings(result: Result) -> dict[str, Any]:
    if not result.weights:
        return {}
    maps = result.motion.settings if result.motion else {}
    asked = result.model_dump(include={"mode", "link", "scale"})
    return {f"eval.{key}": value for key, value in asked.items()} | {f"maps.{key}": maps[key] for key in maps}


def read_score(file: Path, name: str) -> NamedScore:
    result = read_result(file)
    run = run_of(result, file)
    settings = (training_settings(run) if run else {}) | inference_settings(result)
    is_whole_run = run is not None and not result.unfinished
    return NamedScore(name, result, settings, training_minutes(run) if run and is_whole_run else None)


def short_names(paths: list[Path]) -> list[str]:
    """Without the folders that all lie in, and without a last part that says nothing, such as result.json."""
    whole = [Path(os.path.abspath(path.parent if path.name == RESULT else path)) for path in paths]
    common = os.path.commonpath([path.parent for path in whole])
    return [str(path.relative_to(common)) for path in whole]
