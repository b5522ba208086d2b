import signal

import pytest
from factories import ROOT, same_weights

import yolomg
from yolomg.core.errors import Stopped


class Watcher(yolomg.Callback):
    def __init__(self, **actions):
        self.actions, self.rows, self.status = actions, [], None

    def on_step(self, loop):
        self.actions.get(f"step{loop.step}", lambda _: None)(loop)

    def on_report(self, loop, row):
        self.rows.append(row)

    def on_end(self, loop):
        self.status = loop.status


def test_a_callback_gets_every_row_and_changes_nothing(zarr_cache, quick):
    done = quick(zarr_cache, epochs=0.2, validations=2, callbacks=[watcher := Watcher()])
    assert [pytest.approx(row, abs=1e-6) for row in watcher.rows] == done.history and len(done.history) == 2
    assert watcher.status == "finished" and same_weights(done, quick(zarr_cache, epochs=0.2))


def test_callbacks_must_be_a_list_of_instances(zarr_cache, quick):
    for wrong in (Watcher(), [Watcher]):
        with pytest.raises(yolomg.InputError, match="list of instances"):
            quick(zarr_cache, callbacks=wrong)


def test_a_run_that_is_ended_early_is_validated_and_can_be_scored(zarr_cache, quick):
    done = quick(zarr_cache, epochs=100, callbacks=[Watcher(step3=lambda loop: loop.end_early())])
    assert done.state == "ended early" and done.finished
    assert (done.history[-1]["step"], done.history[-1]["frames"]) == (3, 12)
    assert yolomg.compare(done, stride=6).rankings[0][0].settings["cut_short"]


def test_an_early_end_outlasts_a_stop_in_the_refit(zarr_cache, trained, quick):
    def end_and_stop(loop):
        loop.end_early(), signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Stopped):
        quick(zarr_cache, out="run", epochs=100, init=trained, blend=0.5, callbacks=[Watcher(step12=end_and_stop)])
    done = yolomg.train(out="run", resume=True, callbacks=[watcher := Watcher()])
    assert (watcher.status, done.state, done.history[-1]["step"]) == ("ended early", "ended early", 12)


def test_an_error_in_a_callback_fails_the_run_which_can_be_resumed(zarr_cache, quick):
    with pytest.raises(ZeroDivisionError):
        quick(zarr_cache, out="run", callbacks=[watcher := Watcher(step1=lambda _: 1 / 0)])
    assert watcher.status == yolomg.Run("run").state == "failed"
    assert yolomg.train(out="run", resume=True).state == "finished"


@pytest.mark.slow
def test_the_optuna_example_prunes_trials(zarr_cache, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import optuna_search

    study = optuna_search.main(zarr_cache, trials=4, epochs=5)
    states = {row["run"]: (row["state"], row["training_epochs"] < 5) for row in yolomg.runs()}
    expected = {"PRUNED": ("ended early", True), "COMPLETE": ("finished", False)}
    assert states == {f"runs/search/trial-{trial.number}": expected[trial.state.name] for trial in study.trials}
    assert expected["PRUNED"] in states.values()
