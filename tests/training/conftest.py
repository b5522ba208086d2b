import signal
import sys
from pathlib import Path

import pytest
from factories import add_video, build, write_descriptor
from matplotlib.figure import Figure

import yolomg
from yolomg.core.errors import Stopped
from yolomg.training.trainer import Trainer

QUICK = {"recipe": "lite", "epochs": 0.05, "batch": 4, "crop": 32}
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


@pytest.fixture
def real_plots():
    """Asks for the plots, which take longer to draw than a short run takes to train."""


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    if "real_plots" not in request.fixturenames:
        monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: isinstance(file, Path) and file.touch())


@pytest.fixture
def quick():
    return lambda cache, **settings: yolomg.train(cache, **QUICK | settings)


@pytest.fixture
def after_step(monkeypatch):
    """Calls `action` with the trainer once, after that step."""

    def arrange(number, action):
        def stepping(self, *arguments):
            losses = step(self, *arguments)
            if self.steps == number:
                monkeypatch.setattr(Trainer, "step", step)
                action(self)
            return losses

        step = Trainer.step
        monkeypatch.setattr(Trainer, "step", stepping)

    return arrange


@pytest.fixture
def stopped(quick, after_step):
    """Starts a run in `broken`, and stops it after that step."""

    def start(cache, step, **settings):
        after_step(step, lambda _: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(Stopped, match="Stopped and saved"):
            quick(cache, **{"out": "broken"} | settings)
        return yolomg.Run(settings.get("out", "broken"))

    return start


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
