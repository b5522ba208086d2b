"""Runs a sweep, by building the missing maps and then training and scoring whatever is not finished."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from yolomg.cache.reader import Cache
from yolomg.core.console import say
from yolomg.core.errors import InputError, Stopped
from yolomg.core.files import locked, move_aside, write_output
from yolomg.core.runs import MACHINE_SETTINGS, as_setting
from yolomg.evaluation.api import evaluate
from yolomg.evaluation.compare.api import Comparison
from yolomg.evaluation.compare.sources import VARIANTS, sources_of_sweep
from yolomg.model.checkpoint import read_checkpoint
from yolomg.preprocess.build.add_maps import add_maps
from yolomg.training.api import train
from yolomg.training.sweeps.caches import contents_digest, open_with_any_maps, training_digests, training_splits
from yolomg.training.sweeps.definition import Sweep
from yolomg.training.sweeps.plan import SweepJob, inputs_digest


class InputsChanged(InputError):
    """A sweep's inputs changed while it ran. That ends it, since its table must compare like with like."""

    def __init__(self, what: object) -> None:
        super().__init__(
            f"{what} changed while the sweep ran, so it stopped. The table holds only results from before that. "
            "Run the same command again: it reuses whatever is still valid."
        )


def add_maps_for(
    jobs: Sequence[SweepJob], cache: Cache, splits: list[str], data: Path | None, shard: tuple[int, int]
) -> dict[str, str]:
    """Builds the jobs' maps for these splits and for those that they score here, and returns their names by key."""
    splits = splits + [job.scored_on.split for job in jobs if job.scored_on.cache == cache.path]
    videos = sorted({video for split in splits for video in cache.videos_of(split) if video in cache})
    recipes = {job.training.maps.recipe.key: job.training.maps for job in jobs}
    return add_maps(cache.layout, list(recipes.values()), videos, data, shard)


class SweepRunner:
    """Trains and scores one shard of a sweep. `caches` are those to train on, as they were when it was planned."""

    def __init__(self, sweep: Sweep, caches: Sequence[Cache], data: Path | None, shard: tuple[int, int]) -> None:
        self.sweep, self.caches, self.data, self.shard = sweep, caches, data, shard
        self.contents = training_digests(caches)
        self.problems = list[str]()

    def note(self, problem: str) -> None:
        if problem not in self.problems:
            say(problem)
            self.problems.append(problem)

    def run(self, jobs: Sequence[SweepJob]) -> list[str]:
        """Runs the unfinished jobs, and returns what went wrong. A variant that fails does not stop the others."""
        for job in jobs:
            if not job.scored_on.contents:
                self.note(
                    f"There is no cache at {job.scored_on.cache}. Build it with `yolomg motionmaps`, then run again."
                )
        # Shares are of runs, finished or not, so that jobs which start at different times agree. Seed 0 comes first.
        jobs = sorted(jobs, key=lambda job: self.sweep.seeds.index(job.seed))
        mine = list(dict.fromkeys(job.run.path for job in jobs))[self.shard[0] :: self.shard[1]]
        unfinished = [job for job in jobs if job.scored_on.contents and not job.result.exists()]
        todo = [job for job in unfinished if job.run.path in mine]
        say(f"{len(todo)} of the sweep's {len(jobs)} results are to be made here.")
        if not todo:
            return self.problems
        names = self.add_training_maps(unfinished)
        unusable = self.add_scoring_maps(unfinished, {job.scored_on.cache for job in todo})
        try:
            for run in mine:
                if some := [job for job in todo if job.run.path == run and job.scored_on.cache not in unusable]:
                    self.train_and_score(some, names[some[0].training.maps.recipe.key])
        except Stopped:
            raise Stopped("Stopped and saved. Run the same command again to continue.") from None
        except InputsChanged as error:
            self.problems.append(str(error))
        return self.problems

    def add_training_maps(self, jobs: Sequence[SweepJob]) -> dict[str, str]:
        """Builds the training caches' maps, and returns their names in the first cache, whose videos `data` holds."""
        first, *others = self.caches
        for cache in others:
            add_maps_for(jobs, cache, training_splits(cache), None, self.shard)
        return add_maps_for(jobs, first, [*first.splits], self.data, self.shard)

    def add_scoring_maps(self, jobs: Sequence[SweepJob], paths: set[Path]) -> set[Path]:
        """Builds the maps of the caches that are only scored on, and returns the caches for which that failed."""
        unusable = set()
        for path in sorted(paths - {cache.path for cache in self.caches}):
            scored_here = [job for job in jobs if job.scored_on.cache == path]
            try:
                add_maps_for(scored_here, open_with_any_maps(path), [], None, self.shard)
            except InputError as error:
                cause = str(error).splitlines()[0]
                self.note(f"{path} lacks maps, which `yolomg motionmaps` can add. It was not done here: {cause}")
                unusable.add(path)
        return unusable

    def train_and_score(self, jobs: Sequence[SweepJob], motion: str) -> None:
        """Trains the one run that these jobs share, and then scores it for each of them."""
        say(f"\n== {jobs[0].variant.name}, seed {jobs[0].seed}")
        if self.attempt(jobs[0], lambda job: self.train(job, motion)):
            for job in jobs:
                self.attempt(job, self.score)

    def attempt(self, job: SweepJob, work: Callable[[SweepJob], None]) -> bool:
        try:
            work(job)
        except (Stopped, InputsChanged):
            raise
        except InputError as error:
            self.note(f"{job.variant.name}, seed {job.seed}: {error}")
            return False
        return True

    def train(self, job: SweepJob, motion: str) -> None:
        training = job.training
        if inputs_digest(training.config) != training.inputs:
            raise InputsChanged(f"The code, starting weights or cut-outs of '{job.variant.name}'")
        self.discard_if_trained_on_other_data(job)
        if job.run.finished:
            return
        for cache, planned in zip(self.caches, self.contents, strict=True):
            if contents_digest(now := open_with_any_maps(cache.path), training_splits(now)) != planned:
                raise InputsChanged(f"The videos, labels or splits of {cache.path}")
        paths, code = [cache.path for cache in self.caches], training.own_code
        if job.run.last.exists():
            train(paths, out=job.run, resume=True, code=code, **training.config.model_dump(include=MACHINE_SETTINGS))
        else:
            settings: dict[str, Any] = training.settings | {"seed": job.seed, "motion": motion}
            train(paths, recipe=training.recipe, out=job.run, resume=True, code=code, **settings)
        if self.discard_if_trained_on_other_data(job):
            raise InputsChanged("The training data")

    def discard_if_trained_on_other_data(self, job: SweepJob) -> bool:
        """Moves aside a run that was trained on other data than planned, and says whether it did.

        That happens if a cache is rebuilt between the check and the start of the run.
        """
        records = read_checkpoint(job.run.last).caches if job.run.last.exists() else []
        for cache, record in zip(self.caches, records, strict=False):
            digests = cache.digests(video for videos in record.videos.values() for video in videos)
            listed = {name: sorted(record.videos[name] + record.missing[name]) for name in training_splits(cache)}
            same_splits = all(videos == sorted(cache.videos_of(name)) for name, videos in listed.items())
            if not same_splits or (digests.videos, digests.labels) != (record.pins["videos"], record.pins["labels"]):
                move_aside(job.run.path.parent, [job.run.path.name])
                return True
        return False

    def score(self, job: SweepJob) -> None:
        def require_unchanged() -> None:
            if contents_digest(open_with_any_maps(scored.cache), [scored.split]) != scored.contents:
                move_aside(job.report.parent, [job.report.name])
                raise InputsChanged(f"The videos, labels or splits of {scored.cache}")

        scored, config = job.scored_on, job.training.config
        require_unchanged()
        result = evaluate(
            job.run,
            cache=scored.cache,
            split=scored.split,
            stride=scored.stride,
            protocol=self.sweep.protocol,
            match=self.sweep.match,
            device=config.device,
            out=job.report,
            code=config.own_code,
        )
        require_unchanged()
        scores = f"AP50 {result.ap50:.3f}, AP by centre {result.ap_centre:.3f}"
        say(f"{job.variant.name}, seed {job.seed}, on {result.split_title}: {scores}")


def write_tables(
    sweep: Sweep, jobs: Sequence[SweepJob], caches: Sequence[Cache], overrides: dict[str, str], out: Path
) -> None:
    """Lists the sweep's runs for `compare`, and then prints and saves the comparison of the results so far."""
    seeds: dict[tuple[str, int], dict[str, Any]] = {}
    for job in jobs:
        seed = {"variant": job.variant.name, "run": job.run.path.name, "beside": job.variant.beside, "reports": []}
        seeds.setdefault((job.variant.name, job.seed), seed)["reports"].append(job.report.name)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out / ".lock"):  # The jobs of an array may end together.
        write_output(out / VARIANTS, json.dumps([*seeds.values()], indent=1).encode())
        sources = sources_of_sweep(out)
        maps = {result.motion.name: None for source in sources for result in source.results if result.motion}
        recipes = ", ".join(dict.fromkeys(variant.recipe or sweep.recipe for variant in sweep.variants))
        settings = "".join(f", {key}={as_setting(value)}" for key, value in (sweep.train | overrides).items())
        caption = f"{sweep.title} Trained on {', '.join(cache.name for cache in caches)} with {recipes}{settings}."
        caption += f" Maps: {', '.join(maps)}." if maps else ""
        code = [name for job in jobs for name in job.training.own_code]
        comparison = Comparison.of(sources, code, caption=caption.strip())
        say(f"\n{comparison}\n")
        comparison.save(out, stem="table")
