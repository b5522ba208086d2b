"""Fitting the evidence model, on made-up moments whose true chances are known."""

import numpy as np
import pytest
from scipy.special import expit

from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.tracking.features import BIRDLIKE, FEATURES, PRESENCE, SEEN, birdlike
from yolomg.training.classifier.feature_rows import FeatureRows
from yolomg.training.classifier.weighing import fitted_evidence, tuned_evidence

COUNT, STEADY = 4000, np.zeros(20)
NO_MOMENTS = FeatureRows(
    np.empty((0, FEATURES), np.float32), np.empty((0, FEATURES), np.float32), *np.empty((2, 0), int), 0
)


def moments(features, verdicts):
    return FeatureRows(*[features.astype(np.float32)] * 2, verdicts, np.arange(COUNT), 1 / COUNT)


def specks(are_birds, beat):
    """Clear tracks of 8 px. The birds among them have a bird's looks, and that wingbeat."""
    features = np.zeros((COUNT, FEATURES))
    features[:, SEEN] = 3
    features[:, BIRDLIKE] = np.where(are_birds[:, None], birdlike(3, np.full(20, beat), 8), birdlike(-1, STEADY, 8))
    return moments(features, np.where(are_birds, BIRD, DRONE))


def test_a_confidence_of_four_fifths_is_right_about_four_times_in_five():
    rng, features = np.random.default_rng(0), np.zeros((COUNT, FEATURES))
    features[:, PRESENCE], features[:, BIRDLIKE] = rng.normal(0, 2, COUNT), birdlike(-3, STEADY, 8)
    chances = expit(1.5 * features[:, PRESENCE] - 1)
    tracks = moments(features, np.where(rng.random(COUNT) < chances, DRONE, NOTHING))
    confidence = fitted_evidence([tracks], NO_MOMENTS, seed=0).beliefs(tracks.ahead).drone
    assert chances[np.abs(confidence - 0.8) < 0.05].mean() == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(("beat", "verdict"), [(0, DRONE), (0.7, BIRD)], ids=["gliding", "flapping"])
def test_a_new_model_tells_small_birds_only_by_a_wingbeat_however_many_there_are(beat, verdict):
    tracks = specks(np.arange(COUNT) % 10 > 0, beat)
    said = fitted_evidence([tracks], NO_MOMENTS, seed=0).beliefs(tracks.ahead).verdict
    assert (said == np.where(tracks.verdicts == BIRD, verdict, DRONE)).all()


def test_a_model_that_is_tuned_to_a_site_may_tell_its_birds_by_their_looks():
    tracks = specks(np.arange(COUNT) % 2 > 0, beat=0)
    tuned = tuned_evidence(fitted_evidence([tracks], NO_MOMENTS, seed=0), tracks, NO_MOMENTS, seed=0)
    assert (tuned.beliefs(tracks.ahead).verdict == tracks.verdicts).all()


def test_planted_birds_do_not_teach_a_tuned_model_to_doubt_real_drones_for_their_looks():
    planted, site = specks(np.arange(COUNT) % 2 > 0, beat=0), specks(np.zeros(COUNT, bool), beat=0)
    earlier = fitted_evidence([specks(np.arange(COUNT) % 2 > 0, beat=0.7)], planted, seed=0)
    before, after = (one.beliefs(planted.ahead) for one in (earlier, tuned_evidence(earlier, site, planted, seed=0)))
    assert (after.verdict == DRONE).all() and after.drone == pytest.approx(before.drone, abs=0.05)
