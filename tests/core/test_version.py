import linecache
import re
import sys
from pathlib import Path
from types import ModuleType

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


def test_the_source_of_a_notebooks_class_is_its_cell(monkeypatch):
    cell = "GAIN = 2\nclass Mine:\n    def forward(self, x): return GAIN * x\n"
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    monkeypatch.setitem(linecache.cache, "cell-1.py", (len(cell), None, cell.splitlines(True), "cell-1.py"))
    exec(compile(cell, "cell-1.py", "exec"), vars(notebook))
    assert version.own_sources(["__main__:Mine"]) == {"Mine.py": cell.encode()}
