import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from factories import NO_TORCH, add_video, build, make_dataset, run, train, write_descriptor
from sites import site_video

# Tests run two at a time, so each has one core. One that needs workers asks for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["SLURM_CPUS_PER_TASK"] = "1"
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # For the tests that import ONNX Runtime themselves.
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the commands that tests start would ignore it too.

AWKWARD = '''
"""All that our networks avoid: frozen, unused, shared and Linear layers, dropout, odd widths and no batch norm."""
from torch import nn
import yolomg
from yolomg.model.centre_head import CentreHead

class Sparse(CentreHead):
    def loss(self, outputs, targets):
        terms = super().loss(outputs, targets)
        return {"box": terms["box"], "heat": 128 * terms["objectness"], "sparsity": outputs[0].square().mean() / 100}

class Awkward(yolomg.Network):
    def __init__(self, architecture):
        super().__init__(architecture)
        self.frozen = nn.Conv2d(3, 6, 4, 4).requires_grad_(False)
        self.unused, self.wide = nn.Conv2d(6, 10, 3, 1, 1), nn.Conv2d(6, 10, 3, 1, 1)
        self.alias = self.linear = nn.Linear(10, 7)
        self.dropout = nn.Dropout(0.2)
        self.head = Sparse(7, 4, architecture.classes, 4)

    def forward(self, frames, maps):
        x = self.wide(self.frozen(frames.permute(0, 3, 1, 2) / 255)).relu()
        return self.head(self.dropout(self.linear(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2))
'''


def pytest_addoption(parser):
    parser.addoption("--without-torch", action="store_true", help="Skip what fails because torch is not installed.")


def pytest_configure(config):
    if config.getoption("--without-torch"):
        config.pluginmanager.register(SkipWhatNeedsTorch())


def pytest_collection_finish():
    gc.freeze()  # Otherwise the garbage collector goes through all that was imported, again and again.


class SkipWhatNeedsTorch:
    """Goes by what a test, a fixture or a file imports when it runs, so there is no list to keep up."""

    def judged(self, report, error=None):
        if report.failed and NO_TORCH.search(f"{report.longreprtext} {getattr(error, 'stderr', '')}"):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, "needs torch")
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return self.judged((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call):
        return self.judged((yield), call.excinfo and call.excinfo.value)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("YOLOMG_CACHE", "YOLOMG_DATA"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def never_waiting_for_the_disk():
    """Skips `fsync`, which matters only in a power cut. The tests of power cuts put their own in its place."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Not to be changed: copy it first. Video a has two shards."""
    return make_dataset(tmp_path_factory.mktemp("data"), a=70, b=12, c=12)


@pytest.fixture
def own_dataset(dataset, tmp_path):
    return shutil.copytree(dataset.parent, tmp_path / "data") / dataset.name


@pytest.fixture(scope="session", params=["zarr", "hdf5"])
def store(request):
    return request.param


@pytest.fixture(scope="session")
def clean(dataset, store, tmp_path_factory):
    """A cache that is not to be changed."""
    path = tmp_path_factory.mktemp(store) / "cache"
    build(dataset, path, "--format", store)
    return path


@pytest.fixture
def cache(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "copy")


@pytest.fixture(scope="session")
def zarr_cache(dataset, tmp_path_factory):
    """For tests that do not depend on the store."""
    path = tmp_path_factory.mktemp("one") / "cache"
    build(dataset, path)
    return path


@pytest.fixture(scope="session")
def trained(zarr_cache, tmp_path_factory):
    """A run that finds the white square. Not to be changed."""
    path = tmp_path_factory.mktemp("runs") / "run"
    train(zarr_cache, "--out", path, "--recipe", "lite", epochs=20, batch=8, structures=0, validations=1)
    return path


@pytest.fixture
def own_run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """The file of the network `awkward:Awkward`."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "awkward.py").write_text(AWKWARD)
    yield tmp_path / "awkward.py"
    sys.modules.pop("awkward", None)


@pytest.fixture(scope="session")
def sky(tmp_path_factory):
    """A cache that declares that it holds no target."""
    folder = tmp_path_factory.mktemp("sky")
    add_video(folder, "x", 10, seed=5), add_video(folder, "y", 4, seed=6)
    splits = {"train": ["x"], "val": ["y"]}
    build(write_descriptor(folder, name="sky", labels=None, no_targets=True, splits=splits), folder / "sky")
    return folder / "sky"


@pytest.fixture(autouse=True)
def networks_are_timed_briefly(monkeypatch):
    for name, value in {"HEIGHT": 64, "WIDTH": 96, "TIMED_SECONDS": 0}.items():
        monkeypatch.setattr(f"yolomg.evaluation.compare.cost.{name}", value)


@pytest.fixture
def blank_plots(monkeypatch):
    """Plots take longer to draw than a short run takes to train."""
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, file, **__: isinstance(file, Path) and file.touch()
    )


@pytest.fixture(scope="session")
def predicted_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for seed, name in enumerate(("north", "<img src=x onerror=alert(1)>")):
        site_video(folder / "site" / f"{name}.mp4", seed)
    run("predict", folder / "site", "--out", folder / "results", "--save", "coco")
    (folder / "site").rename(folder / "kept")  # So that each copy's results find only their own videos.
    return folder


@pytest.fixture
def results(predicted_site):
    """Of `site/`, with two tracks in each of two videos."""
    shutil.copytree(predicted_site / "kept", "site")
    return Path(shutil.copytree(predicted_site / "results", "results"))
