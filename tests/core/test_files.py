"""Whatever is in the way of an output is moved aside, once."""

import os
import random
import signal
import subprocess
import sys

import pytest

from yolomg.core.files import move_aside, replacing, write_output


def texts_below(folder):
    return sorted(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_and_nothing_piles_up(tmp_path, seed):
    rng, ever = random.Random(seed), set()
    for turn in range(40):
        ever.add(text := rng.choice("abcd"))
        write_output(tmp_path / "x.txt", text.encode())
        aside = texts_below(tmp_path / "replaced")
        assert (tmp_path / "x.txt").read_text() == text, f"{turn=}"
        assert {*aside, text} == ever and len(aside) == len(set(aside)), f"{turn=}"


def test_it_says_where_and_only_when_something_changes(tmp_path, capsys):
    for _ in range(2):
        write_output(tmp_path / "x.txt", b"first")
    assert not capsys.readouterr().out and os.listdir(tmp_path) == ["x.txt"]
    write_output(tmp_path / "x.txt", b"second")
    assert str(tmp_path / "replaced/1") in capsys.readouterr().out
    assert (tmp_path / "replaced/1/x.txt").read_text() == "first"


def test_a_set_of_files_goes_aside_together_and_a_failure_changes_nothing(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name)
    with pytest.raises(KeyError), replacing(tmp_path, ["a", "b"]) as drafts:
        (drafts / "a").write_text("new")
        raise KeyError
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "c"]
    with replacing(tmp_path, ["a", "b"]) as drafts:
        (drafts / "a").write_text("a")
    assert sorted(os.listdir(tmp_path)) == ["a", "c", "replaced"] and texts_below(tmp_path / "replaced") == ["a", "b"]


def test_the_next_write_deletes_the_drafts_of_a_killed_writer_and_not_those_of_a_live_one(tmp_path):
    script = "import os, pathlib, yolomg.core.files as f\nwith f.replacing(pathlib.Path(), []): os.kill(os.getpid(), 9)"
    with replacing(tmp_path, ["live"]) as drafts:
        (drafts / "live").touch()
        assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
        assert len(os.listdir(tmp_path)) == 2
        write_output(tmp_path / "x.txt", b"")
    assert sorted(os.listdir(tmp_path)) == ["live", "x.txt"]


def test_the_drafts_of_another_machine_are_deleted_only_when_old(tmp_path):
    (theirs := tmp_path / ".drafts.0123456789ab.tmp").mkdir()
    (theirs / ".owner").write_text("another machine")
    write_output(tmp_path / "x.txt", b"")
    assert theirs.exists()
    os.utime(theirs, (0, 0))
    write_output(tmp_path / "x.txt", b"")
    assert os.listdir(tmp_path) == ["x.txt"]


def test_a_folder_is_kept_again_if_it_or_its_earlier_copy_differs(tmp_path, capsys):
    def moved(*names):
        (tmp_path / "run").mkdir()
        for name in names:
            (tmp_path / "run" / name).write_text(name)
        move_aside(tmp_path, ["run", "absent"])
        return capsys.readouterr().out.rstrip(".\n").rpartition("/")[2]

    assert [moved("a"), moved("a"), moved("a", "b"), moved("a")] == ["1", "1", "2", "1"]
    (tmp_path / "replaced/1/run/a").write_text("edited")
    assert moved("a") == "3" and sorted(os.listdir(tmp_path / "replaced")) == ["1", "2", "3"]


def test_a_broken_link_where_the_copies_go_is_an_error_and_nothing_moves(tmp_path):
    (tmp_path / "replaced").symlink_to("unmounted")
    (tmp_path / "x.txt").write_text("mine")
    with pytest.raises(FileExistsError):
        write_output(tmp_path / "x.txt", b"new")
    assert (tmp_path / "x.txt").read_text() == "mine"


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_output(tmp_path / "pipe", b"text")
    assert os.read(reader, 9) == b"text"
    os.close(reader)


def test_a_folder_is_not_displaced_by_a_file(tmp_path):
    with pytest.raises(IsADirectoryError):
        write_output(tmp_path, b"text")
