"""`yolomg sweep`: builds the missing maps, then trains and scores what is not finished."""

from collections.abc import Sequence
from pathlib import Path

from yolomg.cache.reader import Cache
from yolomg.console import say
from yolomg.errors import InputError, Stopped
from yolomg.evaluate.request import Request
from yolomg.evaluate.run import evaluate
from yolomg.preprocess.add_maps import add_maps
from yolomg.sweep.plan import Job, Sweep, any_maps, training_splits
from yolomg.train.config import MACHINE_SETTINGS
from yolomg.train.folder import RunFolder
from yolomg.train.run import resume, train


def build_maps(jobs: Sequence[Job], own: Cache, data: Path | None, shard: tuple[int, int]) -> dict[str, str]:
    """In each cache that the jobs use. Returns the maps' names in the sweep's own cache, by their keys."""
    names: dict[str, str] = {}
    for path in dict.fromkeys([own.path, *(job.scored_on for job in jobs)]):
        is_own, cache = path == own.path, any_maps(path)
        scored = [job for job in jobs if job.scored_on == path]
        splits = {job.split for job in scored}.union(training_splits(own) if is_own else [])
        videos = sorted({video for split in splits for video in cache.videos_of(split) if video in cache})
        recipes = {job.maps.recipe.key: job.maps for job in (jobs if is_own else scored)}
        added = add_maps(cache.layout, list(recipes.values()), videos, data if is_own else None, shard)
        names |= added if is_own else {}
    return names


def carry_out(job: Job, sweep: Sweep, cache: Cache, motion: str) -> None:
    run = RunFolder(job.run)
    if run.last.exists():
        resume(job.run, cache.path, job.config.model_dump(include=MACHINE_SETTINGS))
    else:
        run.clear_if_unsaved()
        train(cache.path, job.config.model_copy(update={"motion": motion}), job.run)
    request = Request(job.scored_on, job.split, sweep.stride, sweep.protocol, device=job.config.device, out=job.report)
    result, _ = evaluate(run.best, request)
    say(f"{job.variant.name}, seed {job.config.seed}: AP50 {result['ap50']:.3f}")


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
    names = build_maps(unfinished, cache, data, shard) if todo else {}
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
