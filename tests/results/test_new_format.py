"""A format takes one new file and one new line, here in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from factories import panning, write_pictures

import yolomg

ROWS = """
    "toy": OutputFormat("Toy", "toy.log", "toy:to_file"),
    "toys": OutputFormat("Toys", "toys/{video}/{frame}.log", "toy:to_folder"),
"""
WRITERS = """
from contextlib import contextmanager

@contextmanager
def to_file(output):
    with output.open() as file:
        yield lambda video, pair, found: print(video, found.frame, file=file)

@contextmanager
def to_folder(output, record):
    def write(video, view, found):
        (draft := output.draft(".log")).write_text(f"{video} {found.frame}\\n")
        output.publish(draft, found.frame)

    yield write
"""


@pytest.fixture(autouse=True)
def with_two_new_formats(in_an_empty_folder):
    """Copies the package, and adds one format that all videos share and one with a file for each frame."""
    package = shutil.copytree(Path(yolomg.__file__).parent, Path("copy/yolomg"))
    (package / "results/toy.py").write_text(WRITERS)
    table = package / "results/outputs.py"
    table.write_text(table.read_text().replace("OUTPUTS = {\n", "OUTPUTS = {" + ROWS))


def command(*arguments, python=()):
    line = [sys.executable, *python, "-m", "yolomg", "predict", *arguments]
    ended = subprocess.run(line, env=os.environ | {"PYTHONPATH": "copy"}, capture_output=True, text=True)
    return ended.stdout + ended.stderr


def test_help_offers_a_new_format_and_imports_no_large_library():
    output = command("--help", python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines() if line.startswith("import time")}
    assert "toy (toy.log)" in output and "click" in imported and imported.isdisjoint({"torch", "av", "cv2"})


def test_a_new_format_is_written_named_and_moved_aside():
    write_pictures(Path("v"), panning(2, 64, 48))
    arguments = "v", "--out", "out", "--save", "toy", "--save", "toys", "--overwrite"
    files = "toy.log", "toys/v/000001.log"
    for turn in ("into a new folder", "over the same results"):
        printed = command(*arguments)
        assert "Toy: out/toy.log" in printed and "Toys: out/toys/v" in printed, turn
        assert [Path("out", file).read_text()[-4:] for file in files] == ["v 1\n"] * 2, turn
    for file in files:
        Path("out", file).write_text("corrected")
    assert "out/replaced/1" in command(*arguments)
    assert [Path("out/replaced/1", file).read_text() for file in files] == ["corrected"] * 2
