import os
import shutil

import pytest
from factories import NO_TORCH, build, make_dataset, train

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tests run two at a time.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # For the tests that import ONNX Runtime themselves.


def pytest_addoption(parser):
    parser.addoption("--without-torch", action="store_true", help="Skip what fails because torch is not installed.")


def pytest_configure(config):
    if config.getoption("--without-torch"):
        config.pluginmanager.register(SkipWhatNeedsTorch())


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
