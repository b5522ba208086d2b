"""Fits the evidence model on tracks that the classifier's network has not learnt from, or tunes it to a site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.core.errors import InputError
from yolomg.tracking.evidence import Evidence, logits_of
from yolomg.tracking.features import BIRDLIKE, LOOKS, MOVING, PRESENCE, SEEN, SPREADS, STILL_SPREAD
from yolomg.training.classifier.examples import ASTRAY
from yolomg.training.classifier.feature_rows import FeatureRows

WAYS, MOST_DOUBT = 16, 4
"""The hidden layer has this many units, and can take at most this much off the logit of flying."""
PLANTED_SOURCES = 6
"""The planted scenes weigh as much as this many real sources."""
HARDLY_MOVING = (STILL_SPREAD, 0.7)
"""A planted drone hardly moves if its spreads, in the picture and against the background, are below these."""
UNDECIDED_LOGIT = -0.5
"""The bias towards a bird is at most this, so that a track with no sign either way is reported."""
LOOKS_SCALE = (0, 2)
"""The classifier's answers on a planted track are scaled by a factor from this range, or by 1 if that is less."""
SCALES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
"""Calibration tries each of these factors on the logit of flying."""
WRONG_LABELS = 0.001
"""This share of the labels is taken to be wrong, such as a bird that nobody labelled."""
DECAY, STEPS, RATE, ROWS = 0.001, 400, 0.05, 3_000
"""These set the pull towards the first weights, the steps and their rate, and the rows drawn from each source."""


class WeightedRows(NamedTuple):
    """Holds drawn rows of features, each with its weight in the question of flying and in that of being a bird."""

    features: np.ndarray
    verdicts: np.ndarray
    answers: np.ndarray
    """These (N, 2) chances are to be learnt: that the track flies, and that it is a bird."""
    for_flying: np.ndarray
    for_bird: np.ndarray


def drawn(source: FeatureRows, sources: int, teacher: Evidence | None, rng: np.random.Generator) -> WeightedRows:
    """Draws rows from one source. Most are of faint false tracks, so clear ones are drawn more and weigh less.

    The answers come from the labels, or from a `teacher` if there is one.
    """
    features, verdicts = np.vstack([source.ahead, source.live]), np.tile(source.verdicts, 2)
    chances = (expit(features[:, PRESENCE] + 2).astype(float) ** 2 + 0.02) * (verdicts >= 0)
    rows = rng.choice(len(chances), ROWS * sources, p=chances / chances.sum())
    weights = sources * source.weight * chances.sum() / chances[rows] / len(rows)
    features, verdicts = features[rows], verdicts[rows]
    # A source's drones weigh the same however many birds it has, and so do its birds.
    for_bird = weights * (verdicts != NOTHING) / np.bincount(verdicts, weights)[verdicts].clip(0.5)
    answers = expit(logits_of(teacher.arrays, features)) if teacher else (verdicts != NOTHING, verdicts == BIRD)
    return WeightedRows(features, verdicts, np.column_stack([*answers]), weights, for_bird)


def loss_of(logits: Tensor, answers: np.ndarray, weights: np.ndarray) -> Tensor:
    beliefs = WRONG_LABELS + (1 - 2 * WRONG_LABELS) * logits.sigmoid()
    return F.binary_cross_entropy(
        beliefs, torch.tensor(answers).float(), torch.tensor(weights).float(), reduction="sum"
    )


def optimised(
    start: dict[str, Tensor], centre: dict[str, Tensor], sample: WeightedRows, by_looks_alone: bool
) -> dict[str, Tensor]:
    """Returns the weights that fit the rows best while pulled towards `centre`. No cue may count the wrong way."""
    weights = {name: one.clone().requires_grad_(name != "most_doubt") for name, one in start.items()}
    features = torch.tensor(sample.features)
    flies, is_bird, is_drone = sample.verdicts != NOTHING, sample.verdicts == BIRD, sample.verdicts == DRONE
    for_flying = sample.for_flying / (2 * sample.for_flying[flies].sum() or sample.for_flying.sum())
    for_bird = sample.for_bird / np.where(is_bird, sample.for_bird @ is_bird, sample.for_bird @ is_drone).clip(1e-9)
    optimizer = torch.optim.Adam(weights.values())
    for step in range(STEPS):
        flying_loss, bird_loss = map(loss_of, logits_of(weights, features), sample.answers.T, (for_flying, for_bird))
        pull = sum((weights[name] - centre[name]).square().sum() for name in weights if not name.endswith("bias"))
        loss = flying_loss + bird_loss + DECAY * pull
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            weights["seen"].clamp_(min=0)
            weights["birdlike"].clamp_(min=0)
            if not by_looks_alone:
                weights["birdlike"][-1] = 0
            weights["bird_bias"].clamp_(max=UNDECIDED_LOGIT)
    return {name: one.detach() for name, one in weights.items()}


def as_if_real(planted: FeatureRows, rng: np.random.Generator) -> FeatureRows:
    """Returns planted rows without what would not hold in real footage.

    The classifier knows planted things better than real ones, so its answers on some tracks are scaled down, or the
    model would never learn how snow moves. Only real drones teach how a drone hovers, since planted ones stand as
    still as dust does.
    """
    hovers = (planted.verdicts == DRONE) & (planted.ahead[:, SPREADS] < HARDLY_MOVING).all(1)
    planted = planted._replace(verdicts=np.where(hovers, ASTRAY, planted.verdicts))
    scales = np.ones_like(planted.ahead)
    scales[:, LOOKS] = rng.uniform(*LOOKS_SCALE, planted.tracks.max(initial=0) + 1).clip(0, 1)[planted.tracks, None]
    return planted._replace(ahead=planted.ahead * scales, live=planted.live * scales)


def sample_of(real: Sequence[FeatureRows], planted: FeatureRows, seed: int, earlier: Evidence | None) -> WeightedRows:
    """Draws rows from every source. With an `earlier` model, the planted rows keep that model's answers."""
    rng = np.random.default_rng([seed, 7])
    sources = [*((one, 1, None) for one in real), (as_if_real(planted, rng), PLANTED_SOURCES, earlier)]
    if not (samples := [drawn(*source, rng) for source in sources if (source[0].verdicts >= 0).any()]):
        raise InputError("These weights make no track in the val splits or the planted scenes. Train them first.")
    return WeightedRows(*map(np.concatenate, zip(*samples, strict=True)))


def fitted_evidence(real: Sequence[FeatureRows], planted: FeatureRows, seed: int) -> Evidence:
    """Fits a new model. A bird's looks alone count for nothing in it, since they do not carry over between cameras."""
    sample, generator = sample_of(real, planted, seed, None), torch.Generator().manual_seed(seed)
    moving = sample.features[:, MOVING]
    mean, deviation = torch.tensor(moving.mean(0)), torch.tensor(moving.std(0) + 0.01)
    moving[:] = (moving - mean.numpy()) / deviation.numpy()
    start = {
        "seen": torch.full([SEEN.stop - SEEN.start], 0.5),
        "moving": 0.3 * torch.randn(len(mean), WAYS, generator=generator),
        "moving_bias": torch.zeros(WAYS),
        "ways": 0.1 * torch.randn(WAYS, generator=generator),
        "most_doubt": torch.tensor(MOST_DOUBT),
        "flying_bias": torch.zeros(()),
        "birdlike": torch.ones(BIRDLIKE.stop - BIRDLIKE.start),
        "bird_bias": torch.zeros(()),
    }
    weights = optimised(start, {name: 0 * one for name, one in start.items()}, sample, by_looks_alone=False)
    weights["moving"] /= deviation[:, None]
    weights["moving_bias"] -= mean @ weights["moving"]
    return Evidence(**{name: one.tolist() for name, one in weights.items()})


def tuned_evidence(earlier: Evidence, site: FeatureRows, planted: FeatureRows, seed: int) -> Evidence:
    """Tunes a model to one site, where looks alone may tell its birds, since the camera stays the same.

    Planted tracks only hold it to its earlier answers. Their labels would undo what it has learnt from real footage.
    """
    start = {name: torch.tensor(values).float() for name, values in earlier.arrays.items()}
    weights = optimised(start, start, sample_of([site], planted, seed, earlier), by_looks_alone=True)
    return Evidence(**{name: one.tolist() for name, one in weights.items()})


def softened(evidence: Evidence, scale: float) -> Evidence:
    """Returns the model with the logit of flying multiplied by `scale`, which changes confidences and no verdict."""
    changes = {name: (scale * evidence.arrays[name]).tolist() for name in ("seen", "ways", "most_doubt", "flying_bias")}
    return Evidence(**evidence.model_dump() | changes)


def calibrating_scale(left_out: Sequence[Evidence], sources: Sequence[FeatureRows]) -> float:
    """Returns the scale that best calibrates the left-out fits. A fit is too sure of a camera that it has not seen."""

    def error(scale: float) -> float:
        misses = (
            (softened(evidence, scale).beliefs(source.ahead).drone - (source.verdicts == DRONE), source.weight)
            for evidence, source in zip(left_out, sources, strict=False)
        )
        return float(sum(weight * miss @ miss for miss, weight in misses))

    return min(SCALES, key=error)
