from pathlib import Path
from typing import Any

import click

from yolomg.cli import options


@click.command("eval")
@click.argument("weights", type=options.PATH, required=False)
@options.cache("the one that the weights were trained on")
@options.dataset
@click.option("--split", type=str.lower, metavar="NAME", help="A split or subset. Default: test.")
@click.option("--stride", type=options.POSITIVE, metavar="N", help="Score every Nth frame. Default: 1.")
@click.option("--protocol", type=click.Choice(["strict", "paper"], False), default="strict", help="Default: strict.")
@click.option("--match", type=click.Choice(["iou", "centre"], False), default="iou", help="What makes a hit.")
@click.option("--iou", type=click.FloatRange(0, 1, min_open=True), help="The overlap of a hit. Default: 0.5.")
@click.option("--motion", metavar="NAME", help="Use these maps, in place of the ones trained on.")
@options.mode("whole")
@click.option("--link", is_flag=True, help="Link detections over time.")
@options.confidence("The threshold for precision and recall. Default: the one chosen in validation.")
@options.device
@click.option("--json", "json_file", type=options.FILE, metavar="FILE", help="Also write the result here.")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="For the report. Default: under eval/ in the run.")
def evaluate(
    weights: Path | None, cache: Path | None, dataset: str | None, json_file: Path | None, **rest: Any
) -> None:
    """Score a detector, or saved predictions.

    WEIGHTS is a checkpoint, a run's folder or a COCO JSON file of predictions. Default: the latest run.
    """
    from yolomg.core.console import say
    from yolomg.core.locations import weights_file
    from yolomg.evaluation.report import describe, write_result
    from yolomg.evaluation.request import Request

    path, request = weights_file(weights), Request(cache or options.cache_of(dataset), **rest)
    if path.suffix.lower() == ".json":
        from yolomg.evaluation.rescore import rescore

        result, folder = rescore(path, request)
    else:
        from yolomg.core.distributed import init_distributed
        from yolomg.evaluation import run

        with init_distributed() as world:
            result, folder = run.evaluate(path, request, world)
        if not world.is_main:
            return
    say(describe(result))
    if json_file:
        write_result(result, json_file)
    if folder:
        say(f"Pictures and result.json: {folder}")
