"""What a new track classifier makes of the validation videos."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from yolomg.core import pictures
from yolomg.core.arrays import Rgb
from yolomg.core.console import table
from yolomg.core.detections import BIRD, DRONE, NOTHING, VERDICTS
from yolomg.tracking.chips import stacked
from yolomg.tracking.classifier import TrackClassifier
from yolomg.training.classifier.examples import Example

AT_ONCE, MOST_MISTAKES = 256, 48


def verdicts_on(examples: Sequence[Example], classifier: TrackClassifier) -> np.ndarray:
    parts = (examples[start : start + AT_ONCE] for start in range(0, len(examples), AT_ONCE))
    flies, is_bird = np.vstack([classifier(stacked([one.window for one in part])) for part in parts]).T
    return np.where(flies < 0, NOTHING, np.where(is_bird > 0, BIRD, DRONE))


def confusion(examples: Sequence[Example], verdicts: np.ndarray) -> str:
    labelled = np.array([one.verdict for one in examples])
    rows = ([name, *np.bincount(verdicts[labelled == i], minlength=len(VERDICTS))] for i, name in enumerate(VERDICTS))
    return table(["Half seconds of", *(f"Called {name}" for name in VERDICTS)], rows)


def strip(example: Example, note: str) -> Rgb:
    """Its chips side by side, then its surroundings."""
    chips = cv2.resize(np.hstack([*example.window.chips]), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return pictures.write(cv2.cvtColor(np.pad(chips, ((16, 0), (0, 0))), cv2.COLOR_GRAY2RGB), note)


def save_mistakes(examples: Sequence[Example], verdicts: np.ndarray, path: Path) -> bool:
    """One for each track, those that the first stage was surest of first. Returns whether there were any."""
    wrong = {one.track: (one, said) for one, said in zip(examples, verdicts, strict=True) if said != one.verdict}
    worst = sorted(wrong.values(), key=lambda mistake: -mistake[0].level)[:MOST_MISTAKES]
    strips = [strip(one, f"{VERDICTS[one.verdict]}, called {VERDICTS[said]}: {one.track}") for one, said in worst]
    if strips:
        pictures.save(pictures.sheet(strips, 2), path)
    return bool(strips)
