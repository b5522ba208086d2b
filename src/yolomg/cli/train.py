from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@options.caches
@options.dataset
@click.option("--recipe", metavar="NAME", help="crops (the default), paper-640, paper-1280 or a YAML file.")
@options.overrides
@click.option("--out", type=options.FOLDER, metavar="RUN", help="The run's folder. Default: a new one in runs/.")
@click.option("--resume", is_flag=True, help="Continue RUN, or the latest run, where it stopped.")
def train(
    caches: tuple[Path, ...],
    dataset: str | None,
    recipe: str | None,
    overrides: tuple[str, ...],
    out: Path | None,
    resume: bool,
) -> None:
    """Train a detector from a cache."""
    from yolomg.core.distributed import init_distributed
    from yolomg.core.locations import latest_run, only_cache
    from yolomg.core.settings import parse_overrides
    from yolomg.training import run
    from yolomg.training.config import load_train_config
    from yolomg.training.folder import RunFolder

    settings, named = parse_overrides(overrides), options.cache_of(dataset)
    paths = [*caches] or ([named] if named else [])
    with init_distributed() as world:
        if resume and (out is None or RunFolder(out).last.exists()):
            run.resume(out or latest_run("last.pt"), paths, recipe, settings, world)
            return
        config = load_train_config(recipe or "crops", settings)
        if resume and out and world.is_main:
            RunFolder(out).clear_if_unsaved()
        run.train(paths or [only_cache()], config, out, world)
