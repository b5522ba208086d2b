"""A report's folder. Its files have common names, and only an earlier report of the same data may be replaced."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, RUNS
from yolomg.core.version import digest_of_files
from yolomg.evaluation.eval_set import EvalSet
from yolomg.evaluation.reports.result import ScoreDigests
from yolomg.evaluation.request import Request
from yolomg.outputs.coco_json import written_by_us

RESULT = "result.json"
COCO_FILES = ("predictions.json", "predictions.info.json", "labels.json")
RECALL_PLOT = "recall_curve.png"
PICTURES = ("pr_curve.png", RECALL_PLOT, "predictions.jpg", "worst.jpg")
FILES = (*COCO_FILES, *PICTURES, RESULT)
DIGESTS = ".digests.json"
"""Of those files as they were written, by which an edit shows."""
LARGEST_RESULT = 64 << 20
PRETRAINED_HOME = RUNS / PRETRAINED.stem
"""Holds the reports of the shipped weights, since the package is never written into."""


def home_of(file: Path) -> Path:
    """The folder whose eval/ holds the reports of weights or predictions: their run, or else their own folder."""
    return file.parents[1] if file.parent.name == "weights" else file.parent


def stored_result(path: Path) -> dict[str, Any] | None:
    """None unless some version of `eval` wrote it."""
    with suppress(OSError, ValueError, RecursionError):
        content = json.loads(path.read_bytes()) if path.stat().st_size < LARGEST_RESULT else None
        if isinstance(content, dict) and content.keys() >= {"ap50", "protocol", "label_source", "by_video"}:
            return content
    return None


def require_replaceable_result(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not stored_result(path):
        raise InputError(f"{path}: already there, and not an earlier result. Name another --json.")


@dataclass(frozen=True)
class ReportFolder:
    path: Path
    predictions: Path | None
    """The file that is being scored, if no network is. The report then has no COCO files of its own."""

    def earlier_file_digests(self) -> dict[str, str]:
        """Of the files that are still there. Earlier releases recorded none."""
        with suppress(OSError, ValueError, TypeError):
            digests = dict(json.loads((self.path / DIGESTS).read_bytes()))
            return {name: digests[name] for name in FILES if name in digests and (self.path / name).is_file()}
        return {}

    def edited(self) -> list[str]:
        digests = self.earlier_file_digests()
        return [name for name in digests if digest_of_files([self.path / name]) != digests[name]]

    def foreign_file(self) -> Path | None:
        """One that the report would replace, and that is not as an earlier report wrote it."""
        earlier = stored_result(self.path / RESULT) or {}
        is_report = bool(earlier)
        foreign = [name for name in self.edited() if name not in COCO_FILES or not self.predictions]
        foreign += [] if is_report else [RESULT]
        if not is_report and not written_by_us(self.path / COCO_FILES[0]):  # Which an unfinished report has.
            foreign += PICTURES
        if is_report and "recall_curve" not in earlier:  # That report drew no such picture.
            foreign.append(RECALL_PLOT)
        if not self.predictions:
            foreign += [name for name in COCO_FILES if not written_by_us(self.path / name)]
        return next((self.path / name for name in foreign if (self.path / name).exists()), None)

    def earlier_score_digests(self) -> ScoreDigests | None:
        with suppress(ValueError):
            return ScoreDigests.model_validate((stored_result(self.path / RESULT) or {}).get("pins"))
        return None

    def is_free_for(self, digests: ScoreDigests) -> bool:
        return (
            not (self.path / RESULT).exists() or self.earlier_score_digests() == digests
        ) and not self.foreign_file()

    def require_replaceable(self, digests: ScoreDigests) -> None:
        if foreign := self.foreign_file():
            raise InputError(
                f"{foreign}: already there, and not from an earlier report, or edited since. Name another --out."
            )
        earlier = self.earlier_score_digests()
        if (self.path / RESULT).exists() and not (earlier and earlier.data == digests.data):
            cause = "of other labels or videos" if earlier else "that does not say which labels it used"
            raise InputError(f"{self.path}: holds a report {cause}, which is never replaced. Name another --out.")

    def stale_files(self) -> list[Path]:
        """An earlier report's COCO files would pass for those of the predictions that are being scored."""
        coco = [self.path / name for name in COCO_FILES]
        if not self.predictions or not (self.path / RESULT).exists() or self.predictions.resolve() == coco[0].resolve():
            return []
        edited = self.edited()
        return [path for path in coco if written_by_us(path) and path.name not in edited]

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives a folder to write into, so that a failure leaves an earlier report as it was."""
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".report.", dir=self.path) as staging:
            yield Path(staging)
            digests = {path.name: digest_of_files([path]) for path in Path(staging).iterdir()}
            Path(staging, DIGESTS).write_text(json.dumps(self.earlier_file_digests() | digests))
            for path in (*self.stale_files(), self.path / RESULT, self.path / DIGESTS):
                path.unlink(missing_ok=True)
            for name in (*COCO_FILES, *PICTURES, DIGESTS, RESULT):  # The result comes last, and says that all is whole.
                with suppress(FileNotFoundError):
                    Path(staging, name).replace(self.path / name)


def is_writable(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.absolute().parents) if path.exists()), os.W_OK)


def choose_folder(
    request: Request, eval_set: EvalSet, digests: ScoreDigests, home: Path, stem: str, predictions: Path | None = None
) -> ReportFolder | None:
    """`--out`, or one under eval/ in `home`. A colleague's run may be read-only, and then there is none."""
    if request.out:
        folder = ReportFolder(request.out, predictions)
        folder.require_replaceable(digests)
        return folder
    if not is_writable(home / "eval"):
        return None
    words = [stem, eval_set.cache.name, eval_set.split.name, f"stride{eval_set.stride}", *request.folder_suffixes()]
    name = "-".join(words)
    names = itertools.chain([name], (f"{name}-{count}" for count in itertools.count(2)))
    folders = (ReportFolder(home / "eval" / name, predictions) for name in names)
    return next(folder for folder in folders if folder.is_free_for(digests) and is_writable(folder.path))
