"""What make would run, read as a shell reads it."""

import os
import shlex
import shutil
import subprocess

import pytest
from factories import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def make(*arguments, **environment):
    command = ["make", "--dry-run", "--old-file=install", "--file", ROOT / "Makefile", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]} | environment)


def words(*arguments, **environment):
    done = make(*arguments, **environment)
    assert not done.returncode, done.stderr
    return shlex.split(done.stdout.replace("\\\n", ""))[3:]


@pytest.mark.parametrize("text", ["cost$5", "$(error-x)", "it's", "a;b#c", '"q"', "*", "a,b", "back\\slash"])
def test_a_value_arrives_as_it_was_typed(text):
    expected = ["train", "--cache", text, "--set", f"init={text}", "--set", f"stride={text}"]
    assert words("train", f"CACHE={text}", f"SET=init={text}", f"STRIDE={text}") == expected


def test_paths_keep_their_spaces(tmp_path):
    (tmp_path / "my cache").mkdir()
    assert words("train", "CACHE=my cache", "SET=seed=1  init=old  runs/best one.pt shares=1,2") == [
        *("train", "--cache", "my cache"),
        *("--set", "seed=1", "--set", "init=old  runs/best one.pt", "--set", "shares=1,2"),
    ]


def test_several_caches_are_several_and_a_tilde_is_expanded():
    assert words("train", "CACHE=a ~/b", HOME="/home/me") == ["train", "--cache", "a", "--cache", "/home/me/b"]


def test_a_variable_that_the_target_does_not_take_is_refused():
    assert "takes no EPOCHS" in make("train", "EPOCHS=3").stderr and "takes no SET" in make("eval", "SET=a=1").stderr


def test_the_variables_of_the_environment_become_no_options():
    assert words("train", "CUDA_VISIBLE_DEVICES=1", DATA="/the/clusters", CACHE="/theirs") == ["train"]


def test_a_flag_and_a_star_reach_the_command():
    assert words("motionmaps", "DATASET=x", "TAKE_OVER=1", "DROP=*")[2:] == ["--take-over", "--drop", "*"]
