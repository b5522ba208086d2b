"""A mistake gets its cause and the next command, and creates nothing."""

import os
from pathlib import Path

import pytest
import torch
from factories import build, run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("motionmaps nowhere/", "no such file or folder"),
        ("motionmaps ard10", "Did you mean 'ard100'"),
        ("motionmaps ard100 --set stpe=1", "unknown key 'stpe'. Did you mean 'step'"),
        ("motionmaps ard100 --set frames=4", "frames: Input should be less than or equal to 3"),
        ("motionmaps ard100 --set step", "expected KEY=VALUE"),
        ("motionmaps ard100 --recipe papr", "Did you mean 'paper'"),
        ("motionmaps ard100 --shard 4/4", "from 0 to N-1"),
        ("train", "make motionmaps"),
        ("train --cache nowhere", "make motionmaps"),
        ("train --dataset ard100", "cache/ard100: there is no cache here"),
        ("train --set epoch=1", "Did you mean 'epochs'"),
        ("demo --set minute=1", "Did you mean 'minutes'"),
        ("eval", "make train"),
        ("eval none.pt", "none.pt: no such file"),
        ("cache info nowhere", "no cache here"),
    ],
)
def test_a_mistake_is_explained(command, message):
    assert message in run(*command.split(), ok=False)
    assert os.listdir() == []


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize("content", [Trap(), {"model": {}}, "text", ""], ids=range(4))
def test_a_file_that_is_no_checkpoint_is_refused_and_runs_no_code(content):
    if isinstance(content, str):
        Path("w.pt").write_text(content)
    else:
        torch.save(content, "w.pt")
    assert "w.pt: not a yolomg checkpoint" in run("eval", "w.pt", ok=False)
    assert not Path("sprung").exists()


def test_training_says_what_it_cannot_use(dataset, zarr_cache):
    assert "no 'paper' maps" in run("train", "--cache", zarr_cache, "--set", "motion=paper", ok=False)
    assert "not available" in run("train", "--cache", zarr_cache, "--set", "device=tpu", ok=False)
    build(dataset.parent / "b.mp4", "cache/one")
    assert "has no train split" in run("train", ok=False)
    build(dataset.parent / "b.mp4", "cache/two")
    assert "several caches" in run("train", ok=False)


def test_evaluation_refuses_other_maps_and_newer_checkpoints(dataset, zarr_cache):
    run("train", "--cache", zarr_cache, "--set", "epochs=0.1")
    build(dataset, "other", "--set", "step=1", "--stride", 10)
    assert "lacks the 'default' maps" in run("eval", "--cache", "other", ok=False)
    assert "Did you mean 'test'" in run("eval", "--split", "tset", ok=False)
    torch.save(torch.load("runs/toy-1/weights/best.pt", weights_only=True) | {"format_version": 99}, "new.pt")
    assert "Upgrade yolomg" in run("eval", "new.pt", ok=False)
