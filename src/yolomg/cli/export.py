from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@click.argument("weights", type=options.PATH, required=False)
@click.option("--out", type=options.FILE, metavar="FILE", help="Default: beside the weights, ending in .onnx.")
@options.code
def export(weights: Path | None, out: Path | None, code: tuple[str, ...]) -> None:
    """Write a detector as ONNX.

    WEIGHTS is a checkpoint, a run's folder or `pretrained`. Default: the latest run.
    """
    from yolomg.core.locations import PRETRAINED, weights_file
    from yolomg.model.checkpoint import load_checkpoint
    from yolomg.model.export import export_onnx

    weights = weights_file(weights)
    if out and out.suffix.lower() != ".onnx":
        raise click.BadParameter("expected a file whose name ends in .onnx.", param_hint="--out")
    out = out or (Path(weights.name) if weights == PRETRAINED else weights).with_suffix(".onnx")
    export_onnx(load_checkpoint(weights, code), out)
    click.echo(f"Wrote {out}.")
