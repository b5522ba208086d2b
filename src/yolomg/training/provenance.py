"""Records how a run was made, including what it inherits from the weights that it starts from."""

from importlib.metadata import version
from pathlib import Path

from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.own_code import require_unedited
from yolomg.core.version import code_digest, digest_of_files, git_commit, our_version, own_source_digest
from yolomg.model.checkpoint import Checkpoint, RunProvenance
from yolomg.model.transfer import Transfer
from yolomg.samples.planting.cutouts import cutout_files
from yolomg.training.config import TrainConfig
from yolomg.training.data import TrainingData


def cutouts_digest(config: TrainConfig) -> str | None:
    return digest_of_files(cutout_files(Path(config.cutouts).expanduser())) if config.cutouts and config.plant else None


def new_provenance(asked: TrainConfig, config: TrainConfig, data: TrainingData) -> RunProvenance:
    require_unedited(config.own_code)
    validated = data.val.clips if data.can_validate(config) else []
    return RunProvenance(
        asked=asked.model_dump() | {"batch": config.batch},  # A resume must refuse the default of another device.
        config=config.model_dump(),
        motion={"name": data.first.motion, **dict(data.first.recipe)},
        dataset=data.name,
        cache=str(data.caches[0].path),
        classes=data.first.classes,
        splits={"train": data.train.title, "val": data.val.title},
        versions={"yolomg": our_version(), "torch": version("torch"), "numpy": version("numpy")},
        code=[code_digest(config.own_code)],
        commit=git_commit(config.own_code),
        own_source=own_source_digest(config.own_code),
        caches=[part.record(config.stride) for part in data.caches],
        cutouts=cutouts_digest(config),
        trained_on=sorted({name for clip in data.train.clips for name in clip.identities}),
        validated_on=sorted({name for clip in validated for name in clip.identities}),
    )


def with_videos_seen_by(earlier: Checkpoint, provenance: RunProvenance) -> RunProvenance:
    trained_on = sorted({*provenance.trained_on, *earlier.trained_on})
    validated_on = sorted({*provenance.validated_on, *earlier.validated_on})
    return provenance.model_copy(update={"trained_on": trained_on, "validated_on": validated_on})


def after_transfer(provenance: RunProvenance, transfer: Transfer) -> RunProvenance:
    """Adds what a run inherits from `init`: the videos seen, and the threshold if the head keeps a class.

    The track classifier is inherited too if the network goes on finding whatever flies.
    """
    if not (earlier := transfer.checkpoint):
        return provenance
    if transfer.kept_classes:
        provenance = provenance.model_copy(update={"start_confidence": earlier.predict_confidence})
    if earlier.architecture.flying and provenance.config["flying"] and not transfer.fresh:
        provenance = provenance.model_copy(update={"classifier": earlier.classifier})
    return with_videos_seen_by(earlier, provenance)


def after_resuming(provenance: RunProvenance, resumed: Checkpoint) -> RunProvenance:
    if provenance.cutouts != resumed.cutouts:
        raise InputError(f"The cut-outs in {resumed.config['cutouts']} have changed since the run began.")
    if provenance.code != resumed.code[-1:]:
        say("The code has changed since this run was saved. Its checkpoints will name both versions.")
    code = list(dict.fromkeys(resumed.code + provenance.code))
    carried_over = resumed.model_dump(include={"asked", "start_confidence", "classifier"}) | {"code": code}
    return with_videos_seen_by(resumed, provenance.model_copy(update=carried_over))
