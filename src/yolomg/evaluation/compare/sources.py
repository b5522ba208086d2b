"""Finds the scores that a path stands for, and scores the weights that have none."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.core.runs import FINISHED, SavedRun, find_runs
from yolomg.core.version import CODE_CHANGED, digest_of_files
from yolomg.evaluation.reports.folder import PRETRAINED_HOME, RESULT, home_of, stored_result
from yolomg.evaluation.reports.result import Result

VARIANTS = "variants.json"
"""A sweep lists its present runs in this file, since its folder may also hold those of earlier code or labels."""


@dataclass
class ScoreSource:
    """Stands for a run, other weights or another detector, with the results that it has."""

    name: str
    results: list[Result]
    weights: Path | None = None
    """These weights can be scored if there is no result."""
    sweep: Path | None = None
    """If this folder is set, the source is one seed of that sweep's variant `name`."""
    beside: dict[str, str] = field(default_factory=dict)


def read_result(file: Path) -> Result:
    if stored_result(file) is None:
        raise InputError(f"{file}: not a result of `yolomg eval`, or a damaged one.")
    try:
        return Result.read(file)
    except ValueError:
        raise InputError(f"{file} does not say all that it was scored against. Run `yolomg eval` again.") from None


def results_under(home: Path) -> list[Result]:
    return [read_result(file) for file in sorted(home.glob(f"eval/*/{RESULT}"))]


def source_of_run(run: SavedRun, name: str) -> ScoreSource:
    """Returns a run with its results. Once it has finished, those from earlier weights or edited code are left out."""
    if run.state not in FINISHED:
        return ScoreSource(name, results_under(run.path))
    final = [result for result in results_under(run.path) if not result.unfinished]
    return ScoreSource(name, [result for result in final if CODE_CHANGED not in " ".join(result.doubts)], run.path)


def sources_of_sweep(folder: Path, rescore: bool = False) -> list[ScoreSource]:
    """Returns a sweep's runs with the results that it asked for or, with `rescore`, all results and the weights."""
    sources = []
    try:
        for seed in json.loads((folder / VARIANTS).read_bytes()):
            run, name = SavedRun(folder / seed["run"]), seed["variant"]
            files = filter(Path.exists, (run.path / "eval" / report / RESULT for report in seed["reports"]))
            sources.append(source_of_run(run, name) if rescore else ScoreSource(name, [*map(read_result, files)]))
            sources[-1].sweep, sources[-1].beside = folder, seed["beside"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / VARIANTS}: damaged. Run the sweep again, which skips finished work.") from None
    return sources


def sources_among(runs: Sequence[SavedRun], folder: Path, rescore: bool) -> list[ScoreSource]:
    """Returns a folder's runs, named by their places in it. A sweep stands for its runs, as it does when named."""
    sources = list[ScoreSource]()
    for place in dict.fromkeys(run.path.parent if (run.path.parent / VARIANTS).exists() else run.path for run in runs):
        name = str(place.relative_to(folder))
        for source in sources_at(place, name, rescore):
            sources.append(replace(source, name=f"{name}/{source.name}") if source.sweep else source)
    return sources


def sources_at(path: Path, name: str, rescore: bool) -> list[ScoreSource]:
    """Returns the sources at a path: a result, a report, weights, predictions, a run, a sweep or a folder of runs."""
    if path == PRETRAINED_HOME:
        return [ScoreSource(name, results_under(path), Path(PRETRAINED.stem))]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if (path / RESULT).exists() or (path.suffix.lower() == ".json" and stored_result(path)):
        return [ScoreSource(name, [read_result(path / RESULT if path.is_dir() else path)])]
    if (path / VARIANTS).exists():
        return sources_of_sweep(path, rescore)
    if runs := find_runs(path) if path.is_dir() else []:
        return [source_of_run(runs[0], name)] if runs[0].path == path else sources_among(runs, path, rescore)
    digest = None if path.is_dir() else digest_of_files([path])
    results = [one for one in results_under(home_of(path) if digest else path) if digest in (None, one.pins.file)]
    is_weights = (weights := weights_file(path)).is_file() and weights.suffix.lower() in (".pt", ".onnx")
    if not results and not is_weights:
        raise InputError(f"{path} holds no scores. Run `yolomg eval` on it first, or name the folder of its report.")
    return [ScoreSource(name, results, path if is_weights else None)]


def find_sources(given: Sequence[str | os.PathLike[str]], rescore: bool) -> list[ScoreSource]:
    """Returns the sources at these paths, named without their common folders or a final result.json."""
    named = [PRETRAINED_HOME if str(one) == PRETRAINED.stem else Path(one).expanduser() for one in given]
    if not (paths := list({path.resolve(): path for path in named}.values())):
        raise InputError("Name the runs to compare.")
    whole = [Path(os.path.abspath(path.parent if path.name == RESULT else path)) for path in paths]
    common = os.path.commonpath([path.parent for path in whole])
    sources = list[ScoreSource]()
    for path, place in zip(paths, whole, strict=True):
        name, taken = str(place.relative_to(common)), {source.name for source in sources}
        for source in sources_at(path, name, rescore):
            source.name = f"{name}/{source.name}" if source.name in taken else source.name
            sources.append(source)
    return sources


def fits(result: Result, asked: dict[str, Any]) -> bool:
    known = {"split": result.split, "stride": result.stride, "cache": result.cache}
    return all(known[key] == value for key, value in asked.items())


def score_the_rest(sources: Sequence[ScoreSource], asked: dict[str, Any], code: Sequence[str]) -> None:
    """Keeps the results that fit the `asked` split, stride and cache, and scores the weights that are left with none.

    They are scored as the others were, or else on `val`, because choosing between runs by `test` would tune on it.
    """
    from yolomg.evaluation.api import evaluate

    earlier = [result for source in sources for result in source.results]
    for source in sources:
        source.results = [result for result in source.results if fits(result, asked)]
    for source in sorted(sources, key=lambda one: str(one.weights) == PRETRAINED.stem):  # It has no cache of its own.
        if source.results or not source.weights:
            continue
        how: dict[str, Any] = {"split": "val"}
        if known := [result for other in sources for result in other.results] or earlier:
            # Earlier releases did not record the cache.
            like = max(known, key=lambda result: (bool(result.cache), result.split == "val"))
            how = like.model_dump(include={"cache", "split", "stride", "protocol", "match"})
            how |= {"iou": None if like.iou == 0.5 else like.iou, "link": bool(like.link)}
        source.results = [evaluate(source.weights, code=code, **how | asked)]
