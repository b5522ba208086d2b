"""The first example of docs/planting.md, from the page's own text."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from factories import ROOT, as_settings, panning, run
from pages import blocks, commands

import yolomg
from yolomg.demo.footage import write_video


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_the_first_example_trains_on_every_video():
    descriptor, script, *_ = blocks((ROOT / "docs/planting.md").read_text())
    path = Path(descriptor.text.partition("\n")[0].removeprefix("# "))
    path.parent.mkdir()
    path.write_text(descriptor.text)
    for seed, name in enumerate(["park", "street"]):
        write_video(path.with_name(f"{name}.mp4"), panning(6, seed=seed))
    quick = {"motionmaps": ["--jobs", 1], "train": as_settings({"epochs": 1, "batch": 2, "crop": 64, "workers": 0})}
    for make, goal, *variables in commands(script.text):
        dry_run = [make, "--dry-run", "--no-print-directory", "--old-file=install", "--file", ROOT / "Makefile"]
        printed = subprocess.check_output([*dry_run, goal, *variables], text=True)
        run(*shlex.split(printed.replace("\\\n", ""))[3:], *quick[goal])
    assert yolomg.open_cache("cache/walks").splits == {"train": ["park", "street"], "val": []}
    assert Path("runs/walks-1/train_batch.jpg").exists() and Path("runs/walks-1/weights/best.pt").exists()
