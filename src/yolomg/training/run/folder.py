"""Creates a run's folder, which holds its settings, results and weights."""

import yaml

from yolomg.core.errors import InputError
from yolomg.core.files import move_aside, write_atomically
from yolomg.core.runs import CONFIG, RESULTS, STATE, SavedRun, as_setting
from yolomg.core.tables import Page, Table, picture_html
from yolomg.core.version import own_source_digest, own_sources
from yolomg.model.checkpoint import RunProvenance, read_checkpoint
from yolomg.training.config import TrainConfig

IN_CONFIG_YAML = {"config", "motion", "dataset", "cache", "classes", "splits", "versions", "code", "commit", "caches"}
PICTURES = ("train_batch.jpg", "predictions.jpg", "pr_curve.png")
OF_LOGGERS = ("tensorboard", "wandb", "wandb-id.txt", "mlflow-id.txt")
FILES = (CONFIG, RESULTS, STATE, *PICTURES, "losses.png", "weights", "eval", *OF_LOGGERS)


class Run(SavedRun):
    """Stands for a training run, and for its folder wherever a path or weights are asked for."""

    @property
    def finished(self) -> bool:
        """Says whether the run has come to its end, and so has nothing left to resume."""
        return self.last.exists() and not read_checkpoint(self.last).resume

    @property
    def config(self) -> TrainConfig:
        """Returns every setting, with those that were left open filled in."""
        return TrainConfig(**self.described()["config"])

    def _repr_html_(self) -> str:
        defaults = TrainConfig().model_dump()
        changed = (f"{key}={as_setting(one)}" for key, one in self.settings().items() if one != defaults.get(key))
        return Page([Table.of([self.summary()]), ", ".join(changed)]).html() + picture_html(self.path / "losses.png")


def make_room(run: Run, resume: bool) -> None:
    """Refuses a folder that is in use. With `resume`, it moves aside what a run without a last.pt has left there."""
    if resume and run.path.is_dir():
        move_aside(run.path, FILES)
    elif run.path.exists() and (not run.path.is_dir() or any(run.path.iterdir())):
        raise InputError(f"{run}: already in use, and runs are never overwritten. Name a new --out, or add --resume.")


def create(run: Run, provenance: RunProvenance) -> None:
    try:
        run.best.parent.mkdir(parents=True)
    except FileExistsError:
        raise InputError(f"{run}: another run has just started there. Name a new --out.") from None
    description = provenance.model_dump(include=IN_CONFIG_YAML, exclude_none=True)
    text = yaml.safe_dump(description, sort_keys=False, allow_unicode=True)
    write_atomically(run.path / CONFIG, [text.encode()])


def keep_source(run: Run, own_code: list[str]) -> None:
    """Copies the source of these `module:callable` names into a folder under code/ that is named by its digest."""
    folder = run.path / "code" / (own_source_digest(own_code) or "")
    for name, source in own_sources(own_code).items():
        if not (folder / name).exists():
            write_atomically(folder / name, [source], root=run.path)
