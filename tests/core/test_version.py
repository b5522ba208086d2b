import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from factories import ROOT, run

from yolomg.core import version
from yolomg.core.version import code_digest


def test_a_checkout_knows_its_version_without_being_installed(monkeypatch):
    monkeypatch.delattr(version, "version")
    number = version.our_version.__wrapped__()
    assert re.search(rf'^version = "{number}"$', (ROOT / "pyproject.toml").read_text(), re.M)
    assert run("--version") == f"yolomg, version {number}\n"


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {version.our_version()}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version.our_version()}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_code_digest_follows_ones_own_modules_without_running_them(monkeypatch):
    Path("nets").mkdir()
    files = {"nets/mine.py": "from . import layers\nimport numpy, helper\nraise SystemExit", "nets/layers.py": ""}
    for name, text in (files | {"helper.py": "", "unrelated.py": ""}).items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    digests = [code_digest(), code_digest(["nets.mine:Net"])]
    for name in ("nets/layers.py", "helper.py", "unrelated.py"):
        Path(name).write_text("width = 2")
        digests.append(code_digest(["nets.mine:Net"]))
    assert len(set(digests[:4])) == 4 and digests[4] == digests[3]


def test_our_own_source_counts_by_what_it_does(monkeypatch):
    def digest(source):
        Path("part.py").write_text(source)
        return version.our_syntax_digest.__wrapped__()

    monkeypatch.setattr(version, "PACKAGE", Path())
    plain = digest("GAIN = 0\ndef f(x): return x * GAIN")
    assert plain == digest('"""A."""\nGAIN = 0\n"""B."""\ndef f(x):\n    """C."""\n    return (x*GAIN)  # D.\n')
    others = {digest(f"GAIN = {gain}\ndef f(x): return x * GAIN") for gain in ("1", "0.0", "None", "False", "''", "[]")}
    assert len(others - {plain}) == 6


def test_a_comment_in_ones_own_module_leaves_the_code_digest_as_it_is(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("commented.py").write_text("width = 2")
    before = code_digest(["commented:Net"])
    Path("commented.py").write_text("# Wider.\nwidth = 2")
    assert code_digest(["commented:Net"]) == before != code_digest()


@pytest.fixture
def cells(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    notebook._ih = ["import math\nimport json", "GAIN = 2\nclass Base: gain = math.e * GAIN", "class Mine(Base): pass"]
    return notebook._ih


def test_the_source_of_a_notebooks_class_runs_by_itself(cells):
    exec(version.own_sources(["__main__:Mine"])["Mine.py"], names := {})
    assert names["Mine"].gain == pytest.approx(5.4366, abs=1e-4) and "json" not in names


@pytest.mark.parametrize(
    ("cell", "counts"),
    [("class Mine(Base): gain = 1", True), ("GAIN = 3", True), ("def other(): pass", False), ("class Mine(", False)],
)
def test_a_later_cell_changes_the_code_digest_only_if_the_class_depends_on_it(cells, cell, counts):
    before = code_digest(["__main__:Mine"])
    cells.append(cell)
    assert (code_digest(["__main__:Mine"]) != before) == counts
