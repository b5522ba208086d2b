"""A mistake gets its cause and the next command, and creates nothing."""

import os
from pathlib import Path

import click
import pytest
from factories import ROOT, build, run

from yolomg.cli import main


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
        ("train", "yolomg motionmaps"),
        ("train --cache nowhere", "yolomg motionmaps"),
        ("train --dataset ard100", "cache/ard100: there is no cache here"),
        ("train --set epoch=1", "Did you mean 'epochs'"),
        ("train --set out=x", "unknown key 'out'"),
        ("train --set seed=1 --set seed=2", "seed is given twice"),
        ("train --cache a --dataset b", "Give only one"),
        ("eval --cache a --dataset b", "--cache"),
        ("sweep table3 --cache a --dataset b", "Give only one"),
        ("train --resume", "no run in runs/ to resume"),
        ("train --set epochs=1 --set minutes=1", "epochs=1.0 would have no effect"),
        ("train --set mosaic=false", "it needs `size`"),
        ("train --set cutouts=mine", "it needs `plant`"),
        ("train --set inputs=rgb+rgb --set blank=0.5", "sees no map"),
        ("train --set final_rate=1 --set warm_up=0.5", "never changes"),
        *(
            (f"train --recipe paper-640 --set {pair}", "samples are whole frames")
            for pair in ("rotate=5", "structures=1", "on_target=1", "crop=64", "plant=1", "hard_negatives=0.5")
        ),
        ("train --recipe paper-640 --set cutouts=x", "would have no effect"),
        ("demo --set minute=1", "Did you mean 'minutes'"),
        ("eval", "yolomg train"),
        ("eval found/detections.csv", "--save coco"),
        ("eval none.pt", "none.pt: no such file"),
        ("cache info nowhere", "no cache here"),
    ],
)
def test_a_mistake_is_explained(command, message):
    assert message in run(*command.split(), ok=False)
    assert os.listdir() == []


def test_code_that_a_run_does_not_use_is_refused(zarr_cache):
    assert "nor a part of its network" in run("train", "--cache", zarr_cache, "--code", "mine:Net", ok=False)
    assert os.listdir() == []


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize("content", [Trap(), {"model": {}}, "text", ""], ids=range(4))
def test_a_file_that_is_no_checkpoint_is_refused_and_runs_no_code(content):
    import torch

    if isinstance(content, str):
        Path("w.pt").write_text(content)
    else:
        torch.save(content, "w.pt")
    assert "w.pt: not a yolomg checkpoint" in run("eval", "w.pt", ok=False)
    assert not Path("sprung").exists()


def test_training_names_the_maps_that_the_cache_lacks(zarr_cache):
    assert "no 'paper' maps" in run("train", "--cache", zarr_cache, "--set", "motion=paper", ok=False)


def test_training_refuses_a_device_that_is_not_there(zarr_cache):
    assert "not available" in run("train", "--cache", zarr_cache, "--set", "device=tpu", ok=False)


def test_training_takes_the_only_cache_and_does_not_choose_among_several(dataset):
    build(dataset.parent / "b.mp4", "cache/one")
    assert "has no train split" in run("train", ok=False)
    build(dataset.parent / "b.mp4", "cache/two")
    assert "several caches" in run("train", ok=False)


def test_evaluation_refuses_other_maps(dataset, own_run):
    build(dataset, "other", "--set", "step=1", "--stride", 10)
    assert "lacks the 'default' maps" in run("eval", own_run, "--cache", "other", ok=False)


def test_a_mistyped_split_gets_a_suggestion(own_run):
    assert "Did you mean 'test'" in run("eval", own_run, "--split", "tset", ok=False)


def test_a_newer_checkpoint_asks_for_an_upgrade(trained):
    import torch

    torch.save(torch.load(trained / "weights/best.pt", weights_only=True) | {"format_version": 99}, "new.pt")
    assert "Upgrade yolomg" in run("eval", "new.pt", ok=False)


def test_an_unknown_part_in_a_checkpoint_is_named():
    import torch

    content = torch.load(ROOT / "tests/fixtures/v1.pt", weights_only=True)
    torch.save(content | {"architecture": content["architecture"] | {"fusion": "psychic"}}, "odd.pt")
    assert "unknown fusion 'psychic'" in run("eval", "odd.pt", ok=False)


def test_no_command_keeps_only_the_last_of_a_repeated_option():
    def commands(command, words):
        if isinstance(command, click.Group):
            return [pair for name, inner in command.commands.items() for pair in commands(inner, [*words, name])]
        return [(words, option) for option in command.params if isinstance(option, click.Option)]

    single = [
        (words, option.opts[0]) for words, option in commands(main, []) if not option.multiple and not option.is_flag
    ]
    assert (["cache", "preview"], "--motion") in single and (["motionmaps"], "--cache") in single
    for words, option in single:
        assert f"{option} takes one value" in run(*words, option, "1", f"{option}=2", ok=False), words
