"""Implements `yolomg.adapt`, which `yolomg adapt` wraps."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pydantic import Field

from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.core.locations import new_run
from yolomg.core.own_code import as_names
from yolomg.core.settings import Settings, validate
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.model.device import pick_device
from yolomg.prediction.detector import Detector
from yolomg.tracking.classifier import TrackClassifier
from yolomg.training.adapt.classifier import tuned_classifier
from yolomg.training.adapt.first_stage import tuned_first_stage
from yolomg.training.adapt.footage import Piece, clips_within, held_out, pieces_of
from yolomg.training.adapt.outcome import Figures, at_its_best, before_and_after, figures_of, is_better
from yolomg.training.adapt.site import open_site, weights_for
from yolomg.training.adapt.survey import Survey, survey
from yolomg.training.classifier.api import with_identities
from yolomg.training.classifier.gathering import TrackCollector, scenes_for

PathLike = str | os.PathLike[str]
HARD_SHARE = 0.4
"""A false box becomes a hard negative if it reaches this share of the threshold."""


class AdaptConfig(Settings):
    seed: int = Field(0, ge=0, description="The seed decides every sample.")
    frames: int = Field(5_000, ge=32, description="Look at up to about this many frames.")
    samples: int = Field(
        12_000, ge=0, description="Tune the detector's network on this many crops. 0 keeps it as it is."
    )
    windows: int = Field(
        40_000, ge=0, description="Tune the track classifier on this many examples. 0 keeps it as it is."
    )
    planted: int = Field(1_000, ge=1, description="This many planted tracks keep the classifier from forgetting.")
    device: str = Field("auto", description="Tune on auto, cpu, mps, cuda or cuda:N.")


class Adapted(NamedTuple):
    """Describes what `adapt` did. It stands for its folder wherever weights are asked for."""

    path: Path
    tuned: str
    """This names the stages that have changed, in words, and is empty if none has."""
    before: Figures
    """The starting weights got these figures on the held-out frames, as in adapt.json."""
    after: Figures
    """The weights that the folder now holds got these figures on the same frames."""

    @property
    def is_better(self) -> bool:
        """Says whether tuning helped, and so whether the folder holds new weights."""
        return bool(self.tuned)

    def __fspath__(self) -> str:
        return str(self.path)


def adapt(
    dataset: PathLike,
    *,
    out: PathLike | None = None,
    weights: PathLike | None = None,
    data: PathLike | None = None,
    cache: PathLike | None = None,
    code: str | Collection[str] = (),
    **settings: Any,
) -> Adapted:
    """Tune weights to reviewed results or a labelled dataset. The folder gets the old ones unless these are better.

    The arguments are the options of `yolomg adapt`, and any other keyword is one of its settings.
    """
    config, folder = validate(AdaptConfig, settings, "The settings"), Path(out).expanduser() if out else None
    if folder and folder.exists() and (not folder.is_dir() or any(path.name != "cache" for path in folder.iterdir())):
        raise InputError(f"{folder}: already in use, and runs are never overwritten. Name a new --out.")
    source = weights_for(os.fspath(dataset), weights)
    start, old = load_checkpoint(source, code).upgraded(), Detector.load(source, config.device, code=code)
    site = open_site(os.fspath(dataset), data, cache, folder, old)
    folder = folder or new_run(site.cache.name)

    pieces = pieces_of(site.train, config.frames * 2 // 3 if site.val else config.frames)
    looked = survey_with(old, pieces, "Looking with the old weights")
    if site.val:
        learnt, held = pieces, pieces_of(site.val, config.frames // 3)
    else:
        learnt, held = held_out(pieces, looked.mistakes(old.track_confidence))
    if not has_labels(learnt) or not has_labels(held):
        raise InputError(f"{dataset}: has too few labelled frames to learn from some and test on others.")
    say(f"Learning from {in_words(learnt)}, and holding out {in_words(held)}.")

    before = after = figures_of(survey_with(old, held, "Testing the old weights"), old.track_confidence)
    kept, stages, names = start, "", tuple(as_names(code))
    for tuned_stages, tuned in tunings(start, old, looked, learnt, config, names) if before.can_improve else ():
        with TemporaryDirectory() as scratch:
            tuned.save(candidate := Path(scratch, "tuned.pt"))
            new = Detector.load(candidate, config.device, code=code)
        figures = at_its_best(survey_with(new, held, "Testing the new weights"), old.track_confidence)
        if is_better(figures, after, clearly=True) if stages else is_better(figures, before):
            trained_on = with_identities(start.trained_on, [piece.clip for piece in learnt])
            validated_on = with_identities(start.validated_on, [piece.clip for piece in held])
            changes = {"trained_on": trained_on, "validated_on": validated_on, "track_confidence": figures.threshold}
            kept, stages, after = tuned.model_copy(update=changes), tuned_stages, figures
        elif not stages:
            after = figures
        if stages and not after.can_improve:
            break
    outcome = Adapted(folder, stages, before, after)
    kept = kept.model_copy(update={"cache": str(site.cache.path), "resume": None, "progress": 1.0})
    save(kept, outcome, held, config)
    return outcome


def survey_with(detector: Detector, pieces: Sequence[Piece], title: str) -> Survey:
    return survey(detector.config(confidence=0, look_ahead=True), pieces, title)


def has_labels(pieces: Sequence[Piece]) -> bool:
    return any(len(clip.labelled()) for clip in clips_within(pieces))


def in_words(pieces: Sequence[Piece]) -> str:
    return f"{sum(len(piece.frames) for piece in pieces):,} frames of {len({piece.clip for piece in pieces})} video(s)"


def tunings(
    start: Checkpoint,
    old: Detector,
    looked: Survey,
    learnt: Sequence[Piece],
    config: AdaptConfig,
    code: tuple[str, ...],
) -> Iterator[tuple[str, Checkpoint]]:
    """Yields the names of the tuned stages and a checkpoint, after tuning the classifier and then the first stage.

    The first stage comes last, since it has more to forget. Both learn from the old weights' own tracks.
    """
    clips, device, stages = clips_within(learnt), pick_device(config.device), []
    if start.classifier and config.windows and (site := looked.tracks_within(learnt)):
        collector = TrackCollector(old.weights.path.absolute(), code, TrackClassifier(start.classifier).chip_seconds)
        labelled = [clip for clip in clips if len(clip.labelled())]
        planted = collector.planted([labelled], config.seed, scenes_for(config.planted))
        if classifier := tuned_classifier(start.classifier, site, planted, config.windows, config.seed, device):
            stages.append("the track classifier")
            start = start.model_copy(update={"classifier": classifier})
            yield stages[0], start
    if config.samples:
        false_alarms = looked.false_alarms(HARD_SHARE * old.track_confidence)
        model = tuned_first_stage(start, old.recipe, clips, false_alarms, config.samples, config.seed, device)
        yield " and ".join(["the first stage", *stages]), start.model_copy(update={"model": model})


def save(checkpoint: Checkpoint, outcome: Adapted, held: Sequence[Piece], config: AdaptConfig) -> None:
    folder = outcome.path
    (folder / "weights").mkdir(parents=True, exist_ok=True)
    checkpoint.save(folder / "weights" / "best.pt")
    report = {
        "is_better": outcome.is_better,
        "tuned": outcome.tuned,
        "before": outcome.before._asdict(),
        "after": outcome.after._asdict(),
        "held_out": [{"video": clip.name, "frames": [frames.start, frames.stop]} for clip, frames in held],
        "settings": config.model_dump(),
    }
    write_atomically(folder / "adapt.json", [json.dumps(report, indent=1).encode(), b"\n"])
    say(before_and_after(outcome.before, outcome.after))
    if outcome.is_better:
        say(f"Tuning {outcome.tuned} did better there. Use the new weights with `yolomg predict {folder} VIDEO`.")
        if not outcome.after.targets:
            say("No drone was held out, so nothing shows that drones are still found. Try it on footage of one.")
    else:
        cause = "The new weights are no better" if outcome.before.can_improve else "No weights could be better"
        advice = "Judge or label more footage" if outcome.before.can_improve else "Add footage on which they are wrong"
        say(f"{cause} there, so {folder} holds the old ones. {advice}, and adapt again.")
