import csv
import json
import shutil
import statistics
import sys
from pathlib import Path

import pytest
from factories import add_video, build, run, write_descriptor, write_times

import yolomg
from yolomg.core.settings import builtin_names
from yolomg.preprocess.build import tasks
from yolomg.training.sweeps import runner as running
from yolomg.training.sweeps.definition import SWEEPS, read_sweep
from yolomg.training.sweeps.plan import plan_jobs

pytestmark = pytest.mark.usefixtures("blank_plots")

SWEEP = """
recipe: lite
train: {epochs: 0.05, crop: 32, batch: 4}
seeds: [0, 1]
split: test
stride: 4
variants:
  - {name: =base|line, beside: {Paper: 0.78}}
  - {name: elsewhere, dataset: other}
  - {name: two, motion: {frames: 2}}
"""


def rows(folder="runs/sweeps/mine-toy"):
    table = csv.DictReader(Path(folder, "table.csv").read_text().splitlines())
    return {(row["run"], row["dataset"]): row for row in table}


def test_a_sweep_builds_trains_scores_and_skips_what_is_finished(own_dataset, monkeypatch):
    build(own_dataset, "cache/toy", "--stride", 2, "--set", "step=1")
    add_video(Path("more"), "z", 8, seed=7)
    Path("mine.yaml").write_text(SWEEP)
    sweep = ("sweep", "mine.yaml", "--cache", "cache/toy", "--data", own_dataset.parent.rename("moved"))
    decoded, read = [], tasks.read_for_cache
    monkeypatch.setattr(tasks, "read_for_cache", lambda path, *rest: decoded.extend(rest[1]) or read(path, *rest))

    assert "no cache at" in run(*sweep, "--shard", "0/2", ok=False)
    assert 47 <= len(decoded) <= 50  # Every second frame, once for both recipes, and a few twice where shares meet.
    assert [row["seeds"] for row in rows().values()] == ["2"]
    assert "yet: elsewhere (2 run(s)), two (2 run(s))" in Path("runs/sweeps/mine-toy/table.md").read_text()
    build(write_descriptor(Path("more"), name="other", splits={"test": ["z"]}), "cache/other", "--set", "step=3")
    run(*sweep)
    base, elsewhere, two = (rows()[key] for key in (("'=base|line", "toy"), ("elsewhere", "other"), ("two", "toy")))
    assert [row["seeds"] for row in rows().values()] == ["2"] * 3 and len(list(Path("runs").rglob("best.pt"))) == 4
    assert (base["Paper"], two["motion"], two["maps.frames"]) == ("0.78", "default-frames2", "2")
    assert (elsewhere["split"], elsewhere["stride"]) == ("test", "4")
    assert yolomg.open_cache("cache/other", "default")["z"]
    scores = [json.loads(path.read_text())["ap50"] for path in Path("runs").glob("*/*/two-*/eval/*/result.json")]
    assert (float(two["ap50"]), float(two["ap50_spread"])) == pytest.approx(
        (statistics.mean(scores), statistics.stdev(scores)), abs=1e-5
    )
    assert "| =base\\|line " in (page := Path("runs/sweeps/mine-toy/table.md").read_text())
    assert "Maps: default, default-frames2." in page

    before = {
        path: time
        for path, time in write_times(Path("runs")).items()
        if path.parent.name != "mine-toy" and path.name != "cost.json"
    }
    assert "0 of the sweep's 6" in run(*sweep)
    Path("moved/c.txt").write_text("0 1 5 5 9 9 drone\n")
    build("moved/dataset.yaml", "cache/toy", "--stride", 2, "--take-over")
    output = run(*sweep, "--seeds", 1)
    assert "2 of the sweep's 3" in output and "Training on" not in output
    assert before.items() <= write_times(Path("runs")).items()


@pytest.mark.parametrize("name", builtin_names(SWEEPS))
def test_the_built_in_sweeps_plan_distinct_jobs(name, dataset):
    splits = {"splits": {"train": ["b"], "val": [], "test": ["c"]}, "subsets": {"low-light": ["c"]}}
    build(write_descriptor(Path(), videos="[bc].mp4", **splits), "cache/toy", "--data", dataset.parent, "--stride", 12)
    sweep, path = read_sweep(name, {})
    jobs = plan_jobs(sweep, path, [yolomg.open_cache("cache/toy")], {}, Path("out"))
    seeds, distinct = 6 if name == "stride" else 3, {(job.run.path, job.scored_on) for job in jobs}
    assert len(distinct) == len(jobs) == seeds * len(sweep.variants) * len(sweep.scored_on)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("variants: [{name: a, train: {epoch: 1}}]", "variant 'a': unknown key 'epoch'. Did you mean 'epochs'"),
        ("variants: [{name: a, motion: {frames: 5}}]", "variant 'a': frames"),
        ("variants: [{name: a}, {name: a}]", "two variants"),
        ("variants: [{name: a, train: {seed: 1}}]", "sets `seed` itself"),
        ("variants: [{name: a, train: {mosaic: false}}]", "variant 'a': mosaic=False would have no effect"),
        ("title: Nothing", "give `variants`, a `grid`, or both"),
        ("grid: {train: {rate: []}}", "grid.train.rate"),
        ("grid: {train: {rate: [1, fast]}}", "variant 'rate=fast'"),
        ("{grid: {train: {rate: [1]}}, variants: [{name: a, train: {rate: 2}}]}", "both the grid and the variant"),
        ("variant: []", "Did you mean 'variants'"),
    ],
)
def test_a_mistake_in_a_sweep_is_found_before_anything_runs(zarr_cache, text, cause):
    Path("bad.yaml").write_text(text)
    output = run("sweep", "bad.yaml", "--cache", zarr_cache, ok=False)
    assert "bad.yaml" in output and cause in output and not Path("runs").exists()


SEVERAL = """
caches: [toy, sky]
recipe: lite
train: {epochs: 0.05, crop: 32, batch: 4, shares: [1, 2], blank: 0.5}
seeds: [0]
scored_on: [{dataset: toy, split: test, stride: 6}, {dataset: sky, stride: 2}]
variants: [{name: both}, {name: blind, train: {inputs: rgb+rgb}}]
"""


def test_a_sweep_trains_on_several_caches_and_scores_each_variant_on_several(zarr_cache, sky):
    shutil.copytree(zarr_cache, "cache/toy"), shutil.copytree(sky, "cache/sky")
    Path("mine.yaml").write_text(SEVERAL)
    assert "`mosaic` would have no effect on any" in run("sweep", "mine.yaml", "--set", "mosaic=false", ok=False)
    output = run("sweep", "mine.yaml")
    assert "both, seed 0, on toy, test: AP50" in output and "both, seed 0, on sky, val: AP50" in output
    assert {key: (row["split"], row["stride"]) for key, row in rows().items()} == {
        (variant, dataset): how
        for dataset, how in {"toy": ("test", "6"), "sky": ("val", "2")}.items()
        for variant in ("both", "blind")
    }
    both, blind = (yolomg.Run(*Path("runs/sweeps/mine-toy").glob(f"{name}-*")) for name in ("both", "blind"))
    assert (both.config.shares, both.config.blank, blind.config.blank) == ([1, 2], 0.5, 0.08)
    result = yolomg.Result.read(*both.path.glob("eval/toy-*/result.json"))
    assert float(rows()["both", "toy"]["ap_centre"]) == pytest.approx(result.ap_centre, abs=1e-5) and result.frames == 2


GRID = """
recipe: lite
train: {epochs: 0.05, crop: 32, batch: 4}
seeds: [0]
stride: 6
grid: {train: {rate: [0.001, 0.002]}}
"""


def test_a_grid_is_crossed_with_the_variants():
    Path("grid.yaml").write_text(
        "grid: {train: {shares: [[1, 2], [2, 1]]}, motion: {frames: [2]}}\n"
        "variants: [{name: a}, {name: b, train: {rate: 1}}]"
    )
    variants = read_sweep("grid.yaml", {})[0].variants
    assert [one.name for one in variants] == [
        f"{name}, shares={both}, frames=2" for name in "ab" for both in ("1,2", "2,1")
    ]
    assert (variants[3].train, variants[3].motion) == ({"rate": "1", "shares": ["2", "1"]}, {"frames": "2"})


def test_a_sweep_chooses_on_val_and_compare_then_scores_its_present_runs_on_test(zarr_cache):
    Path("mine.yaml").write_text(GRID)
    run("sweep", "mine.yaml", "--cache", zarr_cache, "--out", "out")
    assert {key[0]: row["split"] for key, row in rows("out").items()} == {"rate=0.001": "val", "rate=0.002": "val"}
    shutil.copytree(next(Path("out").glob("rate-0-001-*")), "out/stale")
    (ranking,) = yolomg.compare("out", split="test").rankings
    assert {(one.name, one.result.split, one.result.stride, len(one.results)) for one in ranking} == {
        (name, "test", 6, 1) for name in ("rate=0.001", "rate=0.002")
    }


TWINS = """
recipe: lite
train: {epochs: 0.05, crop: 32, batch: 4}
seeds: [0]
split: test
stride: 12
variants: [{name: one}, {name: two, train: {rate: 0.0041}}]
"""


@pytest.mark.parametrize(("video", "moment", "done"), [("a", "after", 1), ("a", "before", 0), ("c", "after", 0)])
def test_a_rebuild_in_mid_sweep_stops_it_and_is_never_mixed_in(
    zarr_cache, own_dataset, monkeypatch, video, moment, done
):
    def relabel(text):
        (own_dataset.parent / f"{video}.txt").write_text(text)
        yolomg.build(own_dataset, cache="cache/toy", jobs=1, take_over=True)

    def training(*arguments, **keywords):
        if moment == "before":
            relabel("0 1 5 5 9 9 drone\n")
        yolomg.train(*arguments, **keywords)
        relabel("0 1 5 5 9 9 drone\n")

    shutil.copytree(zarr_cache, "cache/toy")
    Path("mine.yaml").write_text(TWINS)
    labels = (own_dataset.parent / f"{video}.txt").read_text()
    with monkeypatch.context() as patch:
        patch.setattr(running, "train", training)
        assert "changed while the sweep ran" in run("sweep", "mine.yaml", ok=False)
    assert [*rows()] == [("one", "toy")] * done
    relabel(labels)
    output = run("sweep", "mine.yaml")
    assert f"{2 - done} of the sweep's 2" in output and output.count("Training on") == 1 + (moment == "before")


def test_editing_ones_own_network_gives_new_runs_and_editing_its_comments_does_not(zarr_cache, awkward):
    Path("mine.yaml").write_text(
        TWINS.partition("variants")[0] + "variants: [{name: a, train: {network: awkward:Awkward}}]"
    )
    assert "Training on" in run("sweep", "mine.yaml", "--cache", zarr_cache)
    assert "0 of the sweep's 1" in run("sweep", "mine.yaml", "--cache", zarr_cache)
    awkward.write_text(awkward.read_text().replace("networks avoid", "networks shun") + "\n\n# Edited.\n")
    assert "0 of the sweep's 1" in run("sweep", "mine.yaml", "--cache", zarr_cache)
    awkward.write_text(awkward.read_text().replace("Dropout(0.2)", "Dropout(0.0)"))
    del sys.modules["awkward"]  # A command is a new process, which imports the file again.
    assert "Training on" in run("sweep", "mine.yaml", "--cache", zarr_cache)
