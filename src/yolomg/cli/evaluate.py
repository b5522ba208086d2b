import json
import os
from pathlib import Path

import click

from yolomg.cli import options


@click.command("eval")
@click.argument("weights", type=options.PATH, required=False)
@options.cache("the one that the weights were trained on")
@click.option("--dataset", metavar="DATASET", help="Use this dataset's default cache.")
@click.option("--split", default="test", metavar="NAME", help="A split or subset. Default: test.")
@click.option("--stride", type=options.POSITIVE, default=1, metavar="N", help="Score every Nth frame.")
@click.option("--protocol", type=click.Choice(["strict"]), default="strict", expose_value=False)
@click.option("--device", default="auto", metavar="NAME", help="auto, cpu, mps, cuda or cuda:N.")
@click.option("--json", "json_file", type=options.PATH, metavar="FILE", help="Also write the result here.")
def evaluate(
    weights: Path | None,
    cache: Path | None,
    dataset: str | None,
    split: str,
    stride: int,
    device: str,
    json_file: Path | None,
) -> None:
    """Score a detector on whole frames.

    WEIGHTS is a checkpoint or a run's folder. Default: the latest run.
    """
    from yolomg.console import say
    from yolomg.evaluate import run
    from yolomg.locations import latest_run
    from yolomg.model.checkpoint import load_checkpoint

    weights = weights or latest_run("best.pt")
    weights = weights / "weights" / "best.pt" if weights.is_dir() else weights
    checkpoint, split = load_checkpoint(weights), split.lower()
    opened = run.cache_for(checkpoint, cache or options.cache_of(dataset) or Path(checkpoint["cache"]))
    home = weights.parent.parent if weights.parent.name == "weights" else weights.parent
    # A colleague's run may be read-only.
    folder = (
        home / "eval" / f"{weights.stem}-{opened.name}-{split}-stride{stride}" if os.access(home, os.W_OK) else None
    )
    say(f"Weights: {weights}")
    result = run.evaluate(checkpoint, opened, split, stride, device, folder) | {"weights": str(weights)}
    say(run.describe(result))
    for path in filter(None, (json_file, folder and folder / "result.json")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result, indent=1) + "\n")
    if folder:
        say(f"Pictures and result.json: {folder}")
