"""A format takes one new file and one new line, here in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from factories import panning, write_pictures

import yolomg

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


def add_format(row):
    package = shutil.copytree(Path(yolomg.__file__).parent, Path("copy/yolomg"))
    (package / "results/toy.py").write_text(WRITERS)
    table = package / "results/outputs.py"
    table.write_text(table.read_text().replace("OUTPUTS = {\n", f"OUTPUTS = {{\n    {row},\n"))


def command(*arguments, python=()):
    line = [sys.executable, *python, "-m", "yolomg", "predict", *arguments]
    ended = subprocess.run(line, env=os.environ | {"PYTHONPATH": "copy"}, capture_output=True, text=True)
    return ended.stdout + ended.stderr


def test_help_offers_a_new_format_and_imports_no_large_library():
    add_format('"toy": OutputFormat("Toy", "toy.log", "toy:to_file")')
    output = command("--help", python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines() if line.startswith("import time")}
    assert "toy (toy.log)" in output and "click" in imported and imported.isdisjoint({"torch", "av", "cv2"})


@pytest.mark.parametrize(
    ("files", "writer", "shown", "last"),
    [
        ("toy.log", "to_file", "out/toy.log", "out/toy.log"),
        ("toys/{video}/{frame}.log", "to_folder", "out/toys/v", "out/toys/v/000001.log"),
    ],
)
def test_a_new_format_is_written_named_and_moved_aside(files, writer, shown, last):
    add_format(f'"toy": OutputFormat("Toy", "{files}", "toy:{writer}")')
    write_pictures(Path("v"), panning(2, 64, 48))
    arguments = "v", "--out", "out", "--save", "toy", "--overwrite"
    for turn in range(2):
        assert f"Toy: {shown}" in command(*arguments) and Path(last).read_text().endswith("v 1\n"), f"{turn=}"
    Path(last).write_text("corrected")
    assert "out/replaced/1" in command(*arguments) and Path("out/replaced/1", last[4:]).read_text() == "corrected"
