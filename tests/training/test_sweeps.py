import csv
import json
import statistics
from pathlib import Path

import pytest
from factories import add_video, build, run, write_descriptor, write_times

import yolomg
from yolomg.core.settings import builtin_names
from yolomg.preprocess import tasks
from yolomg.training.sweep.file import SWEEPS, read_sweep
from yolomg.training.sweep.plan import plan_jobs

SWEEP = """
recipe: lite
train: {epochs: 0.05, crop: 32, batch: 4}
seeds: [0, 1]
stride: 4
variants:
  - {name: =base|line, beside: {Paper: 0.78}}
  - {name: elsewhere, dataset: other}
  - {name: two, motion: {frames: 2}}
"""


def rows(folder="runs/sweeps/mine-toy"):
    return list(csv.DictReader(Path(folder, "table.csv").read_text().splitlines()))


def test_a_sweep_builds_trains_scores_and_skips_what_is_finished(own_dataset, monkeypatch):
    build(own_dataset, "cache/toy", "--stride", 2, "--set", "step=1")
    add_video(Path("more"), "z", 8, seed=7)
    Path("mine.yaml").write_text(SWEEP)
    sweep = ("sweep", "mine.yaml", "--cache", "cache/toy", "--data", own_dataset.parent.rename("moved"))
    decoded, read_frames = [], tasks.read_frames
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setattr(tasks, "read_frames", lambda path, *rest: decoded.extend(rest[1]) or read_frames(path, *rest))

    assert "no cache at" in run(*sweep, "--shard", "0/2", ok=False)
    assert 47 <= len(decoded) <= 50  # Every second frame, once for both recipes, and a few twice where shares meet.
    assert [row["seeds"] for row in rows()] == ["2", "0", "0"]
    build(write_descriptor(Path("more"), name="other", splits={"test": ["z"]}), "cache/other", "--set", "step=3")
    run(*sweep)
    base, elsewhere, two = rows()
    assert [row["seeds"] for row in rows()] == ["2"] * 3 and len(list(Path("runs").rglob("best.pt"))) == 4
    assert (base["variant"], base["Paper"], two["motion"]) == ("'=base|line", "0.78", "default-frames2")
    assert elsewhere["scored_on"] == "other, test, stride 4" and yolomg.open_cache("cache/other", "default")["z"]
    scores = [json.loads(path.read_text())["ap50"] for path in Path("runs").glob("*/*/two-*/eval/*/result.json")]
    assert (float(two["ap50"]), float(two["ap50_spread"])) == pytest.approx(
        (statistics.mean(scores), statistics.stdev(scores)), abs=1e-5
    )
    assert "| =base\\|line |" in Path("runs/sweeps/mine-toy/table.md").read_text()

    before = {path: time for path, time in write_times(Path("runs")).items() if not path.name.startswith("table")}
    assert "0 of the sweep's 6" in run(*sweep)
    Path("moved/c.txt").write_text("0 1 5 5 9 9 drone\n")
    build("moved/dataset.yaml", "cache/toy", "--stride", 2)
    output = run(*sweep, "--seeds", 1)
    assert "2 of the sweep's 3" in output and "Training on" not in output
    assert before.items() <= write_times(Path("runs")).items()


@pytest.mark.parametrize("name", builtin_names(SWEEPS))
def test_the_built_in_sweeps_plan_distinct_jobs(name, dataset):
    splits = {"splits": {"train": ["b"], "test": ["c"]}, "subsets": {"low-light": ["c"]}}
    build(write_descriptor(Path(), videos="[bc].mp4", **splits), "cache/toy", "--data", dataset.parent, "--stride", 12)
    sweep, path = read_sweep(name, {})
    jobs = plan_jobs(sweep, path, [yolomg.open_cache("cache/toy")], {}, Path("out"))
    assert len({(job.run.path, job.scored_on) for job in jobs}) == len(jobs) == 3 * len(sweep.variants)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("variants: [{name: a, train: {epoch: 1}}]", "variant 'a': unknown key 'epoch'. Did you mean 'epochs'"),
        ("variants: [{name: a, motion: {frames: 5}}]", "variant 'a': frames"),
        ("variants: [{name: a}, {name: a}]", "two variants"),
        ("variants: [{name: a, train: {seed: 1}}]", "sets `seed` itself"),
        ("variant: []", "Did you mean 'variants'"),
    ],
)
def test_a_mistake_in_a_sweep_is_found_before_anything_runs(zarr_cache, text, cause):
    Path("bad.yaml").write_text(text)
    output = run("sweep", "bad.yaml", "--cache", zarr_cache, ok=False)
    assert "bad.yaml" in output and cause in output and not Path("runs").exists()
