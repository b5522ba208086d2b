"""Sends a run's settings, rows and pictures to TensorBoard, MLflow or Weights & Biases as it goes."""

import os
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from PIL import Image

from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.runs import FINISHED, Row, as_setting
from yolomg.training.loop import Callback, Loop
from yolomg.training.run.folder import PICTURES, Run

PROJECT = "yolomg"


class ExperimentLogger(Callback, ABC):
    """Sends a run's reports to a tracking service.

    A logger that cannot start stops the run. One that fails later is only reported, since the run matters more.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.name, self.is_open = run, type(self).__name__, False
        self.sender = ThreadPoolExecutor(1)  # So that a slow server does not hold up the steps.
        self.sent = dict[str, int]()
        """Each picture had this modification time when it was last sent."""

    @abstractmethod
    def open(self, settings: dict[str, Any], step: int) -> None:
        """Starts the logger's run, or continues it after this step."""

    @abstractmethod
    def log(self, numbers: dict[str, float], pictures: list[Path], step: int) -> None: ...

    @abstractmethod
    def close(self, state: str) -> None: ...

    def kept_id(self, new_id: Callable[[], str]) -> str:
        """Returns the logger's name for this run, which the run's folder keeps for a resume."""
        if not (file := self.run.path / f"{self.name.lower()}-id.txt").exists():
            file.write_text(new_id())
        return file.read_text().strip()

    def on_start(self, loop: Loop) -> None:
        try:
            self.open(self.run.settings(), loop.step)
        except Exception as error:
            raise InputError(
                f"{self.name} could not start: {error}\nMend that or set {self.name.lower()}=false, "
                f"and continue with `yolomg train --resume --out {self.run}`."
            ) from error
        self.is_open = True

    def on_report(self, loop: Loop, row: Row) -> None:
        times = {name: path.stat().st_mtime_ns for name in PICTURES if (path := self.run.path / name).exists()}
        fresh = [self.run.path / name for name in times if times[name] != self.sent.get(name)]
        numbers = {key: value for key, value in row.items() if value is not None and key != "step"}
        self.sender.submit(self.attempt, self.log, numbers, fresh, loop.step)
        self.sent = times

    def on_end(self, loop: Loop) -> None:
        self.sender.shutdown()
        if self.is_open:
            self.attempt(self.close, loop.status)

    def attempt(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception as error:
            say(f"{self.name} missed a report, which results.csv still holds: {error}")


class TensorBoard(ExperimentLogger):
    def open(self, settings: dict[str, Any], step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.writer: Any = SummaryWriter(str(self.run.path / "tensorboard"), purge_step=step + 1)
        self.writer.add_text("settings", "".join(f"    {key}={as_setting(settings[key])}\n" for key in settings))

    def log(self, numbers: dict[str, float], pictures: list[Path], step: int) -> None:
        from tensorboard.compat.proto.summary_pb2 import Summary

        for key, value in numbers.items():
            self.writer.add_scalar(key, value, step)
        for path in pictures:  # Each goes as it is, since `add_image` takes a second to encode a large one again.
            with Image.open(path) as opened:
                image = Summary.Image(width=opened.width, height=opened.height, encoded_image_string=path.read_bytes())
            self.writer.file_writer.add_summary(Summary(value=[Summary.Value(tag=path.stem, image=image)]), step)
        self.writer.flush()

    def close(self, state: str) -> None:
        self.writer.close()


class MLflow(ExperimentLogger):
    """Logs to MLFLOW_TRACKING_URI, or else to mlflow.db in the current folder."""

    def open(self, settings: dict[str, Any], step: int) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self.client = mlflow.MlflowClient(None if mlflow.is_tracking_uri_set() else f"sqlite:///{Path.cwd()}/mlflow.db")

        def new_id() -> str:
            found = self.client.get_experiment_by_name(name := os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT))
            experiment = found.experiment_id if found else self.client.create_experiment(name)
            return str(self.client.create_run(experiment, run_name=self.run.path.name).info.run_id)

        self.id = self.kept_id(new_id)
        self.client.update_run(self.id, "RUNNING")
        self.client.log_batch(
            self.id, params=[mlflow.entities.Param(key, as_setting(settings[key])) for key in settings]
        )

    def log(self, numbers: dict[str, float], pictures: list[Path], step: int) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self.client.log_batch(self.id, [Metric(key, value, now, step) for key, value in numbers.items()])
        for path in pictures:
            self.client.log_artifact(self.id, str(path))

    def close(self, state: str) -> None:
        self.client.set_terminated(
            self.id, "FINISHED" if state in FINISHED else "FAILED" if state == "failed" else "KILLED"
        )


class WandB(ExperimentLogger):
    """Logs to Weights & Biases as the WANDB_ variables say, without error reports or probes of the machine."""

    def open(self, settings: dict[str, Any], step: int) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self.wandb = wandb.init(
            project=os.environ.get("WANDB_PROJECT", PROJECT),
            name=self.run.path.name,
            id=self.kept_id(lambda: secrets.token_hex(8)),
            resume="allow",
            reinit="create_new",
            dir=self.run.path,
            config=settings,
            settings=wandb.Settings(
                console="off", x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True
            ),
        )
        # Its own steps may only rise, whereas a killed run repeats some, and so does the refit after a blend.
        self.wandb.define_metric("*", step_metric="step")

    def log(self, numbers: dict[str, float], pictures: list[Path], step: int) -> None:
        import wandb

        self.wandb.log(numbers | {"step": step} | {path.stem: wandb.Image(str(path)) for path in pictures})

    def close(self, state: str) -> None:
        self.wandb.finish(exit_code=int(state == "failed"))


LOGGERS: dict[str, Callable[[Run], Callback]] = {"tensorboard": TensorBoard, "mlflow": MLflow, "wandb": WandB}
"""Each logger has a setting, an extra and a module of the same name."""
