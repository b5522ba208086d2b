"""Each logger gets the settings, the pictures and all that results.csv gets, also across a resume."""

import json
import select
import socket
import struct
import time
from pathlib import Path

import pytest

import yolomg
from yolomg.core.distributed import World
from yolomg.training.run.loggers import TensorBoard


@pytest.fixture(autouse=True)
def local_and_silent(monkeypatch, tmp_path):
    """W&B's server and its source of cloud metadata are a socket of this test, which must hear nothing."""
    listener = socket.create_server(("127.0.0.1", 0))
    for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{listener.getsockname()[1]}")
    folders = {f"WANDB_{kind}_DIR": str(tmp_path / "home") for kind in ("CONFIG", "CACHE", "DATA")}
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    for name, value in (folders | offline).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with listener:
        yield
        assert not select.select([listener], [], [], 0)[0]


@pytest.fixture
def logged(zarr_cache, stopped, real_plots):
    """Returns the steps and box losses of a run that was stopped and resumed."""

    def train(logger):
        stopped(zarr_cache, 2, epochs=0.2, **{logger: True})
        rows = yolomg.train(out="broken", resume=True).history
        assert [row["step"] for row in rows] == [2, 4]
        return [(row["step"], pytest.approx(row["box_loss"], abs=1e-5)) for row in rows]

    return train


@pytest.mark.slow
def test_tensorboard_gets_the_whole_of_a_resumed_run(logged):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    expected, events = logged("tensorboard"), EventAccumulator("broken/tensorboard").Reload()
    assert [(event.step, event.value) for event in events.Scalars("box_loss")] == expected
    assert {*events.Tags()["images"]} == {"train_batch", "predictions", "pr_curve"}
    assert b"network=lite" in events.Tensors("settings/text_summary")[0].tensor_proto.string_val[0]


@pytest.mark.slow
def test_mlflow_gets_the_whole_of_a_resumed_run(logged):
    import mlflow

    expected, client = logged("mlflow"), mlflow.MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("yolomg").experiment_id])
    assert (run.info.run_name, run.info.status, run.data.params["network"]) == ("broken", "FINISHED", "lite")
    assert [(one.step, one.value) for one in client.get_metric_history(run.info.run_id, "box_loss")] == expected
    assert {path.stem for path in Path("mlruns").rglob("*.*g")} == {"train_batch", "predictions", "pr_curve"}


def wandb_records(file):
    """Reads an offline run's log, which is in LevelDB's format."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, pending = file.read_bytes(), 7, b""
    while (place := place if -place % 32768 >= 7 else place + -place % 32768) + 7 <= len(content):
        length, kind = struct.unpack_from("<HB", content, place + 4)
        pending, place = pending + content[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


@pytest.mark.slow
def test_weights_and_biases_gets_the_whole_of_a_resumed_run(logged):
    import wandb

    try:
        expected = logged("wandb")
    finally:
        wandb.teardown()
    records = [
        record for file in sorted(Path("broken/wandb").glob("offline-*/*.wandb")) for record in wandb_records(file)
    ]
    runs = [record.run for record in records if record.HasField("run")]
    assert len(runs) == 2 and {run.run_id for run in runs} == {Path("broken/wandb-id.txt").read_text()}
    assert {item.key: item.value_json for item in runs[0].config.update}["network"] == '"lite"'
    histories = (record.history.item for record in records if record.HasField("history"))
    rows = [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in items} for items in histories]
    assert [(row["step"], row["box_loss"]) for row in rows] == expected
    assert "train_batch" in rows[0] and {"predictions", "pr_curve"} < rows[1].keys()
    assert not any(record.HasField("stats") for record in records)


def test_a_logger_that_cannot_start_says_how_to_go_on_and_one_that_fails_later_costs_no_run(
    zarr_cache, quick, monkeypatch, capsys
):
    def failing(*_):
        raise OSError("The server is down.")

    for name in ("open", "log", "close"):
        monkeypatch.setattr(TensorBoard, name, failing)
    with pytest.raises(yolomg.InputError, match=r"(?s)server is down.*tensorboard=false.*--resume --out run"):
        quick(zarr_cache, out="run", tensorboard=True)
    monkeypatch.setattr(TensorBoard, "open", lambda *_: None)
    assert yolomg.train(out="run", resume=True).finished and "missed a report" in capsys.readouterr().out


def test_no_process_counts_the_time_that_a_logger_takes_to_start(zarr_cache, quick, monkeypatch):
    """This process stands for another rank, which has no logger and only waits for the main one."""

    def all_max(_, *values):
        waits.append(1000 * (len(waits) == 1))  # The first is the wait for staging.
        return list(values)

    waits, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(waits))
    monkeypatch.setattr(World, "all_max", all_max)
    assert quick(zarr_cache).history[-1]["seconds"] < 1000 == sum(waits)
