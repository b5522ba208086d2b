"""Gathers the examples of several caches."""

from collections.abc import Iterable, Sequence

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.console import progress
from yolomg.core.detections import BIRD, NOTHING
from yolomg.training.classifier.examples import Example, Harvester, stretches
from yolomg.training.classifier.planted import planted_example


def tracked_examples(
    harvester: Harvester, caches: Sequence[Sequence[Clip]], all_birds: Sequence[bool], most_frames: int
) -> list[Example]:
    """From up to about `most_frames` of each cache."""
    runs = []
    for clips, are_birds in zip(caches, all_birds, strict=True):
        share = most_frames / max(sum(len(clip.labelled()) for clip in clips), 1)
        runs += [(clip, run, BIRD if are_birds else NOTHING) for clip in clips for run in stretches(clip, share)]
    examples: list[Example] = []
    with progress("Following tracks", sum(len(run) for _, run, _ in runs), "frames") as advance:
        for clip, run, unlabelled in runs:
            examples += harvester.examples(clip, run, unlabelled)
            advance(len(run))
    return examples


def planted_examples(harvester: Harvester, caches: Iterable[Sequence[Clip]], count: int, seed: int) -> list[Example]:
    """A cache's chance goes by the number of its videos, up to a dozen, since variety is what counts."""
    grounds = [clips for clips in caches for _ in range(min(len(clips), 12))]
    examples = []
    with progress("Planting tracks", count, "tracks") as advance:
        for number in range(count):
            rng = np.random.default_rng([seed, 6, number])
            examples.append(planted_example(grounds, harvester.chip_seconds, harvester.step, rng))
            advance(1)
    return [example for example in examples if example]
