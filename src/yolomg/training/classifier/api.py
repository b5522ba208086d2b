"""`yolomg.train_classifier`, which `yolomg train-classifier` wraps."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from yolomg.cache.reader import Cache, Clip
from yolomg.core.class_names import kinds_of
from yolomg.core.console import say
from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.core.errors import InputError, listing, require_extra
from yolomg.core.locations import new_run, only_cache, weights_file
from yolomg.core.settings import Settings, listed, validate
from yolomg.evaluation.score_weights import with_trained_maps
from yolomg.inference.weights import Weights, is_pretrained, load_weights
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.device import pick_device
from yolomg.prediction.video_detector import first_stage
from yolomg.tracking.chips import CHIP_SECONDS
from yolomg.tracking.classifier import TrackClassifier
from yolomg.training.classifier.batches import Batches
from yolomg.training.classifier.examples import Example, Harvester
from yolomg.training.classifier.fitting import fit
from yolomg.training.classifier.gathering import planted_examples, tracked_examples
from yolomg.training.classifier.network import encoded
from yolomg.training.classifier.report import confusion, save_mistakes, verdicts_on
from yolomg.training.data import caches_named, listed_videos

PathLike = str | os.PathLike[str]
VALIDATION_SHARE = 0.1
"""Of `frames`."""


class ClassifierConfig(Settings):
    seed: int = Field(0, ge=0, description="Decides the first weights and every sample.")
    samples: int = Field(500_000, ge=1, description="How many examples are drawn in training.")
    frames: int = Field(20_000, ge=1, description="About the most frames of each cache in which tracks are followed.")
    planted: int = Field(16_000, ge=0, le=1_000_000, description="How many tracks are planted.")
    frozen: float = Field(0.12, ge=0, lt=1, description="Share of real birds that are made stiff and called drones.")
    birds: list[str] = Field([], description="The caches without labels in which every track is a bird's.")
    device: str = Field("auto", description="auto, cpu, mps, cuda or cuda:N.")

    _listed = field_validator("birds", mode="before")(listed)


def train_classifier(
    weights: PathLike | None = None,
    *,
    cache: PathLike | Cache | Sequence[PathLike | Cache] | None = None,
    out: PathLike | None = None,
    code: str | Collection[str] = (),
    **settings: Any,
) -> Path:
    """Train a track classifier for a run, a checkpoint or `pretrained`, and return the folder that holds the two.

    The arguments are the options of `yolomg train-classifier`, and any other keyword is one of its settings.
    """
    config, source = (
        validate(ClassifierConfig, settings, "The settings"),
        weights_file(Path(weights) if weights else None),
    )
    require_extra("onnx", "onnx", "onnxscript")
    if out and Path(out).exists() and any(Path(out).iterdir()):
        raise InputError(f"{out}: holds files already. Name a new --out.")
    if source.suffix.lower() == ".onnx":
        raise InputError(f"{source} is ONNX. Name the checkpoint or the run that it came from, and export the result.")
    checkpoint, stage = load_checkpoint(source, code), load_weights(source, config.device, code)
    caches = open_caches(cache, stage)
    train, val = ([clips_of(one, split) for one in caches] for split in ("train", "val"))
    all_birds = caches_named(caches, config.birds, "birds")
    spacing = max((clip.stride / clip.record["fps"] for clips in train for clip in clips if clip.stride > 1), default=0)
    harvester = Harvester(*first_stage(stage), stage.card.motion["settings"]["step"], max(CHIP_SECONDS, spacing))

    tracked = tracked_examples(harvester, train, all_birds, config.frames)
    require_examples(tracked, config)
    grounds = [clips for clips, are_birds in zip(train, all_birds, strict=True) if not are_birds] or train
    batches = Batches(
        tracked, planted_examples(harvester, grounds, config.planted, config.seed), config.frozen, config.seed
    )
    classifier = encoded(fit(batches, config.samples, config.seed, pick_device(config.device)), harvester.chip_seconds)

    folder = Path(out) if out else new_run("classifier")
    (folder / "weights").mkdir(parents=True, exist_ok=True)
    trained_on = sorted(
        {*checkpoint.trained_on, *(name for clips in train for clip in clips for name in clip.identities)}
    )
    changes = {
        "classifier": classifier,
        "trained_on": trained_on,
        "track_confidence": None,
        "resume": None,
        "cache": str(caches[0].path),
    }
    checkpoint.upgraded().model_copy(update=changes).save(folder / "weights" / "best.pt")
    if examples := tracked_examples(harvester, val, all_birds, round(VALIDATION_SHARE * config.frames)):
        verdicts = verdicts_on(examples, TrackClassifier(classifier))
        say(f"On the val split, each judged alone:\n{confusion(examples, verdicts)}")
        if save_mistakes(examples, verdicts, folder / "mistakes.png"):
            say(f"Its mistakes: {folder / 'mistakes.png'}")
    say(f"Done. Use it with `yolomg predict {folder} VIDEO`, and score it with `yolomg eval {folder} --link`.")
    return folder


def open_caches(given: PathLike | Cache | Sequence[PathLike | Cache] | None, weights: Weights) -> list[Cache]:
    """By default, the one that the weights were trained on."""
    named = [given] if isinstance(given, str | os.PathLike | Cache) else list(given or ())
    own = None if is_pretrained(weights.path) else weights.cache
    paths = [one.path if isinstance(one, Cache) else Path(one).expanduser() for one in named]
    caches = [with_trained_maps(weights.card.motion, path) for path in paths or [Path(own) if own else only_cache()]]
    for origin, classes in ((weights.path, weights.card.classes), *((one.path, one.classes) for one in caches)):
        if kinds_of(classes) != ["drone"]:
            raise InputError(
                f"{origin} has the classes {listing(classes)}, but a track classifier needs one class of drones. "
                "List birds under `ignore` in the descriptor."
            )
    return caches


def clips_of(cache: Cache, split: str) -> list[Clip]:
    return cache.split_of(split, listed_videos(cache.path, cache)[split]).clips


def require_examples(tracked: Sequence[Example], config: ClassifierConfig) -> None:
    tracks = Counter({one.track: one.verdict for one in tracked}.values())
    say(f"Tracks found: {tracks[DRONE]:,} of drones, {tracks[BIRD]:,} of birds and {tracks[NOTHING]:,} of nothing.")
    if not tracked:
        raise InputError("These weights make no track in the labelled frames of the train split. Train them first.")
    if not tracks[DRONE] and not config.planted:
        raise InputError("No track follows a drone, and with planted=0 nothing else would teach one.")
    if not tracks[BIRD]:
        say(
            "Planted birds alone teach little about real ones. To learn those, label some and list them under `ignore`."
        )
