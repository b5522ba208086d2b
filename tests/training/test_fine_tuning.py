"""What a run keeps of the weights that it starts from: each class by its name, and the threshold."""

from pathlib import Path

import numpy as np
import pytest
import torch
from factories import add_video, build, panning, same_weights, train, weights, write_descriptor

import yolomg
from yolomg.core.locations import PRETRAINED
from yolomg.model.checkpoint import read_checkpoint
from yolomg.model.network import build_network
from yolomg.model.transfer import start_from

UNGUARDED = {"plant": 0, "blend": 0, "frozen_norms": False, "flying": False}
"""In place of the safe defaults, so that one guard can be tested alone."""
SHIPPED_THRESHOLD = 0.8


def scores(network):
    """(candidates, classes), and the boxes."""
    frames = torch.from_numpy(np.stack(panning(1, 64, 64)))
    with torch.no_grad():
        boxes, confidences = network.head.decode(network.eval()(frames, frames[..., 0]))
    return confidences[0], boxes


@pytest.mark.parametrize("name", ["paper", "lite"])
@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        (["drone"], ["bird", "Drone"], {1: 0}),
        (["drone"], ["uav", "bird", "kite"], {0: 0}),
        (["drone", "bird"], ["bird", "drone"], {0: 1, 1: 0}),
        (["kite", "bird", "drone"], ["drone", "jet"], {0: 2}),
        (["drone"], ["target"], {0: 0}),
        (["drone", "bird"], ["kite", "jet"], {}),
    ],
)
def test_a_class_keeps_what_it_has_learnt_under_its_name(name, before, after, kept):
    earlier, later = (build_network(yolomg.Architecture(network=name, classes=len(c))) for c in (before, after))
    for parameter in earlier.head.parameters():
        torch.nn.init.normal_(parameter)
    entries = {"architecture": earlier.architecture, "model": earlier.state_dict(), "classes": before}
    read_checkpoint(PRETRAINED).model_copy(update=entries).save(Path("earlier.pt"))
    assert start_from(later, Path("earlier.pt"), after).kept_classes == [after[now] for now in kept]
    (old, old_boxes), (new, new_boxes) = scores(earlier), scores(later)
    torch.testing.assert_close(new_boxes, old_boxes)
    same = {(i, j) for i, j in np.ndindex(len(after), len(before)) if torch.allclose(new[:, i], old[:, j], rtol=0.02)}
    assert same == set(kept.items())


def two_classes(**splits):
    add_video(Path("data"), "a", 8), add_video(Path("data"), "b", 4, seed=1)
    build(write_descriptor(Path("data"), classes=["bird", "drone"], splits=splits), "cache")
    return "cache"


def test_without_validation_the_threshold_stays_that_of_the_start_and_the_run_says_so(stopped):
    cache = two_classes(train=["a", "b"], val=[])
    assert read_checkpoint(stopped(cache, 1, init="pretrained", epochs=1).last).confidence == SHIPPED_THRESHOLD
    assert f"the threshold stays at {SHIPPED_THRESHOLD}" in train(cache, "--resume", "--out", "broken")
    assert read_checkpoint(yolomg.Run("broken").best).confidence == SHIPPED_THRESHOLD


def test_good_weights_that_meet_a_limit_on_false_alarms_easily_get_the_lowest_threshold(zarr_cache, trained):
    train(zarr_cache, "--out", "run", init=trained, epochs=0.5, rate=1e-5, structures=0, false_alarms=1000)
    assert read_checkpoint(yolomg.Run("run").best).confidence == 0.02


def test_a_run_says_so_if_it_keeps_no_class():
    add_video(Path("data"), "a", 4)
    build(write_descriptor(Path("data"), classes=["kite", "jet"], ignore=["drone"]), "cache")
    Path("data/a.txt").write_text("0 1 20 70 10 10 kite\n")
    build("data", "cache")
    output = train("cache", init="pretrained", epochs=1, batch=4, crop=32)
    assert "Every class starts afresh" in output and "knew: drone" in output and "stays at 0.25" in output


@pytest.mark.parametrize("more", [{}, {"false_alarms": 1000}])
@pytest.mark.parametrize(
    ("start", "threshold"), [({"init": "pretrained"}, SHIPPED_THRESHOLD), ({"network": "lite"}, 0.25)]
)
def test_weights_that_find_nothing_earn_no_threshold(start, threshold, more):
    cache = two_classes(train=["a"], val=["b"])
    Path("data/b.txt").write_text("".join(f"{frame} 1 20 70 10 10 bird\n" for frame in range(4)))
    build("data", cache)
    output = train(cache, "--out", "run", epochs=0.5, batch=4, crop=32, **start, **more)
    assert f"so it stays at {threshold}" in output
    assert ("keeps what it has learnt of drone, and starts afresh on bird" in output) == ("init" in start)
    assert read_checkpoint(yolomg.Run("run").best).confidence == threshold


def test_an_anchor_holds_the_score_to_that_of_the_start_also_over_a_resume(zarr_cache, quick, stopped):
    def drift(run):
        frames = torch.from_numpy(np.stack(panning(4)))
        with torch.no_grad():
            old, new = (read_checkpoint(p).network().eval()(frames, frames[..., 0] * 0) for p in (PRETRAINED, run.best))
        return (new[0][..., 4].sigmoid() - old[0][..., 4].sigmoid()).abs().max()

    settings = {"init": "pretrained", "epochs": 2, "crop": 64, "rate": 0.02} | UNGUARDED
    free, held = (quick(zarr_cache, out=f"run{anchor}", anchor=anchor, **settings) for anchor in (0, 1))
    assert drift(held) < drift(free) / 2
    stopped(zarr_cache, 5, anchor=1, **settings)
    train(zarr_cache, "--resume", "--out", "broken")
    assert same_weights("broken", "run1")


def test_an_anchor_needs_scores_to_hold_on_to():
    cache, lite = two_classes(train=["a", "b"], val=[]), ("--recipe", "lite")
    assert "it needs `init`" in train(cache, *lite, anchor=0.5, ok=False)
    assert "has never learnt" in train(cache, *lite, anchor=0.5, init="pretrained", ok=False)


@pytest.mark.parametrize("knew_flying", [False, True])
def test_a_blend_is_a_weighted_mean_with_the_start_except_for_the_boxes_and_a_new_output(
    zarr_cache, quick, knew_flying
):
    shipped, rows = read_checkpoint(PRETRAINED), 5 + knew_flying
    model = {name: one[:rows] if name.startswith("head.output") else one for name, one in shipped.model.items()}
    architecture = shipped.architecture.model_copy(update={"flying": knew_flying})
    shipped.model_copy(update={"model": model, "architecture": architecture}).save(Path("start.pt"))
    settings = {"init": "start.pt", "epochs": 1} | UNGUARDED | {"flying": True}
    plain, blended = (weights(quick(zarr_cache, **settings | {"blend": blend}).best) for blend in (0, 0.25))
    for name, start in weights(PRETRAINED).items():
        if start.is_floating_point() and name != "head.large":
            expected = 0.75 * plain[name] + 0.25 * start
            if name.startswith("head.output"):
                assert (blended[name][:4] - expected[:4]).abs().max() > 1e-3, "the boxes were fitted again"
                expected[:4], expected[rows:] = blended[name][:4], plain[name][rows:]
            torch.testing.assert_close(blended[name], expected)
    assert not blended["head.output.weight"].equal(plain["head.output.weight"])
