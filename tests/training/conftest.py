import signal

import pytest
from factories import QUICK

import yolomg
from yolomg.core.errors import Stopped
from yolomg.training.trainer import Trainer


@pytest.fixture
def real_plots():
    """Asks for the plots to be drawn."""


@pytest.fixture(autouse=True)
def blank_plots_by_default(request):
    if "real_plots" not in request.fixturenames:
        request.getfixturevalue("blank_plots")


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
