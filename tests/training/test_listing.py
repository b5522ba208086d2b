"""`yolomg runs`, and what a run shows of itself."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from factories import run

import yolomg


def copy_of(trained, name, ap50, **settings):
    shutil.copytree(trained, name, ignore=shutil.ignore_patterns("eval"))
    described = yaml.safe_load(Path(name, "config.yaml").read_text())
    described["config"] |= settings
    Path(name, "config.yaml").write_text(yaml.safe_dump(described, sort_keys=False))
    Path(name, "results.csv").write_text(
        f"step,epoch,seconds,ap50,frames\n1,1,30,0.99,12\n2,2,60,{ap50},12\n3,3,90,,\n"
    )


def test_runs_are_listed_best_first_with_the_settings_that_differ(trained):
    assert yolomg.runs() == [] and "no runs there" in run("runs", ok=False)
    copy_of(trained, "runs/low", 0.25, rate=0.001, workers=7)
    copy_of(trained, "runs/sweeps/mine/high", 0.75, shares=[1, 2])
    copy_of(trained, "runs/broken", 1)
    Path("runs/broken/config.yaml").write_text("{")
    Path("runs/predict-1").mkdir()
    assert [line.split() for line in run("runs").splitlines()] == [
        ["Run", "State", "Val", "AP50", "Val", "AP", "by", "centre", "Frames", "Minutes", "shares", "rate"],
        ["runs/sweeps/mine/high", "finished", "0.750", "-", "12", "1.5", "1,2", "0.008"],
        ["runs/low", "finished", "0.250", "-", "12", "1.5", "none", "0.001"],
        ["runs/broken", "unreadable", *"------"],
        [],
        ["runs/broken/config.yaml:", *["damaged,", "so", "the", "run's", "settings", "are", "unknown."]],
    ]
    (row,) = yolomg.runs("runs/sweeps")
    assert (row["ap50"], row["batch"], row["trained_on"]) == (0.75, 8, "toy")
    assert all(isinstance(value, str | int | float | None) for value in row.values())
    Path("runs/low/results.csv").write_text("step,seconds,ap50,frames\n1,30,0.99,3\n")
    assert "different frames" in run("runs")


def test_a_mistaken_column_or_folder_is_explained(trained):
    copy_of(trained, "runs/low", 0.25)
    assert "Did you mean 'ap50'" in run("runs", "--by", "ap5", ok=False) and "no such" in run("runs", "x", ok=False)


def test_the_state_is_known_also_of_killed_runs_and_of_earlier_releases(zarr_cache, own_run, stopped):
    broken, done = stopped(zarr_cache, 1, epochs=0.2), yolomg.Run(own_run)
    assert (broken.state, done.state) == ("stopped", "finished")
    for one in (broken, done):
        (one.path / "state.json").write_text('{"state": "running"}')
        assert one.state == "running", one.path
        os.utime(one.path / "state.json", (0, 0))
    assert (broken.state, done.state) == ("silent", "finished")
    for one in (broken, done):
        (one.path / "state.json").write_text("[]")
    assert (broken.state, done.state) == ("stopped", "finished")
    for one in (broken, done):
        (one.path / "state.json").unlink()
    assert (broken.state, done.state) == ("stopped", "finished")
    done.last.write_bytes(b"Not a checkpoint")
    assert done.state == "stopped"


def test_history_is_the_rows_of_results_csv(trained):
    rows = csv.DictReader((trained / "results.csv").read_text().splitlines())
    assert yolomg.Run(trained).history == [
        {key: float(one) if one else None for key, one in row.items()} for row in rows
    ]


def test_a_damaged_results_csv_is_named_by_all_that_read_it(own_run):
    yolomg.evaluate(own_run, stride=6)
    whole = (file := own_run / "results.csv").read_bytes()
    for content in (b"", b"\xff\0", whole[:-40], whole[:-1] + b",1\n", whole[:-1] + b"x", whole.replace(b",", b";")):
        file.write_bytes(content)
        assert f"{file}: damaged" in run("compare", own_run, ok=False) and f"{file}: damaged" in run("runs", own_run)
        with pytest.raises(yolomg.InputError, match="damaged"):
            _ = yolomg.Run(own_run).history
    file.unlink()
    assert "AP50" in run("compare", own_run)


def test_listing_imports_nothing_heavy(trained):
    code = "import sys; from yolomg.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "runs", trained], text=True).split()
    assert "finished" in printed and not {"torch", "numpy", "pydantic"} & {*printed}


@pytest.mark.usefixtures("real_plots")
def test_a_run_and_a_result_show_their_scores_and_a_plot_in_a_notebook(trained):
    done = yolomg.Run(shutil.copytree(trained, "<b>"))
    result = yolomg.evaluate(done, stride=6)
    for page, score in ((done._repr_html_(), done.history[-1]["ap50"]), (result._repr_html_(), result.ap50)):
        assert f"{score:.3f}" in page and "<table>" in page and "base64,iVBOR" in page and "<b>" not in page, page[:200]
    assert "network=lite" in done._repr_html_()
