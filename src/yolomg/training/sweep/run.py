"""`yolomg sweep`: builds the missing maps, then trains and scores what is not finished."""

from collections.abc import Sequence
from pathlib import Path

from yolomg.cache.reader import Cache
from yolomg.core.console import say
from yolomg.core.errors import InputError, Stopped
from yolomg.evaluation.api import evaluate
from yolomg.preprocess.add_maps import add_maps
from yolomg.training.config import MACHINE_SETTINGS
from yolomg.training.folder import RunFolder
from yolomg.training.run import resume, train
from yolomg.training.sweep.plan import Job, Sweep, any_maps, training_splits


def build_maps(
    jobs: Sequence[Job], cache: Cache, splits: list[str], data: Path | None, shard: tuple[int, int]
) -> dict[str, str]:
    """For these splits, and for those that the jobs score in this cache. Returns the maps' names by their keys."""
    splits = splits + [job.split for job in jobs if job.scored_on == cache.path]
    videos = sorted({video for split in splits for video in cache.videos_of(split) if video in cache})
    return add_maps(cache.layout, list({job.maps.recipe.key: job.maps for job in jobs}.values()), videos, data, shard)


def carry_out(job: Job, sweep: Sweep, cache: Cache, motion: str) -> None:
    run = RunFolder(job.run)
    if run.last.exists():
        resume(job.run, [cache.path], None, job.config.model_dump(include=MACHINE_SETTINGS))
    else:
        run.clear_if_unsaved()
        train([cache.path], job.config.model_copy(update={"motion": motion}), job.run)
    result = evaluate(
        run.best,
        cache=job.scored_on,
        split=job.split,
        stride=sweep.stride,
        protocol=sweep.protocol,
        device=job.config.device,
        out=job.report,
    )
    say(f"{job.variant.name}, seed {job.config.seed}: AP50 {result.ap50:.3f}")


def run_jobs(jobs: Sequence[Job], sweep: Sweep, cache: Cache, data: Path | None, shard: tuple[int, int]) -> list[str]:
    """Returns what went wrong. A variant that fails does not stop the others."""
    problems = {
        f"{job.variant.name}: there is no cache at {job.scored_on}. Build it with `yolomg motionmaps`, then run again."
        for job in jobs
        if not job.report
    }
    for problem in problems:
        say(problem)
    # Shares are of runs, finished or not, so that jobs which start at different times agree. Seed 0 comes first.
    jobs = sorted(jobs, key=lambda job: sweep.seeds.index(job.config.seed))
    mine = list(dict.fromkeys(job.run for job in jobs))[shard[0] :: shard[1]]
    unfinished = [job for job in jobs if job.report and not (job.report / "result.json").exists()]
    todo = [job for job in unfinished if job.run in mine]
    say(f"{len(todo)} of the sweep's {len(jobs)} results are to be made here.")
    names = build_maps(unfinished, cache, training_splits(cache), data, shard) if todo else {}
    for other in {job.scored_on for job in todo} - {cache.path}:
        try:
            build_maps([job for job in unfinished if job.scored_on == other], any_maps(other), [], None, shard)
        except InputError as error:
            cause = str(error).splitlines()[0]
            problems.add(f"{other} lacks maps, which `yolomg motionmaps` can add. It was not done here: {cause}")
            todo = [job for job in todo if job.scored_on != other]
    for job in todo:
        say(f"\n== {job.variant.name}, seed {job.config.seed}")
        try:
            carry_out(job, sweep, cache, names[job.maps.recipe.key])
        except Stopped:
            raise Stopped("Stopped and saved. Run the same command again to continue.") from None
        except InputError as error:
            say(str(error))
            problems.add(f"{job.variant.name}, seed {job.config.seed}: {error}")
    return sorted(problems)
