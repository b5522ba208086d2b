from pathlib import Path

import click

from yolomg.cli import options
from yolomg.cli.evaluate import scale


@click.command()
@click.argument("paths", type=options.PATH, nargs=-1, required=True, metavar="[WEIGHTS] VIDEO...")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Default: a new folder under runs/, with a video.")
@click.option(
    "--save",
    type=click.Choice(["coco", "mot", "yolo", "video", "map"], False),
    multiple=True,
    help="Also write this. `map` is the video with the motion map beside it. Repeat for several.",
)
@options.mode("whole")
@click.option("--link", is_flag=True, help="Link detections over time: track numbers, and drones that stop.")
@scale
@options.confidence("Leave out detections below this. Default: the weights' own threshold.")
@options.device
@options.code
@click.option("--overwrite", is_flag=True, help="Replace earlier results in DIR.")
def predict(
    paths: tuple[Path, ...],
    out: Path | None,
    save: tuple[str, ...],
    mode: str | None,
    link: bool,
    scale: float,
    confidence: float | None,
    device: str,
    code: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Find drones in videos, with no cache.

    A VIDEO is a file, a folder of frames or a folder of videos. WEIGHTS is a checkpoint, an ONNX file or a
    run's folder. Default: `pretrained`, the weights that come with yolomg.
    """
    from yolomg.inference import run
    from yolomg.inference.detector import Detector
    from yolomg.inference.inputs import weights_and_videos

    if overwrite and not out:
        raise click.UsageError("--overwrite needs --out. Without it, the results go to a new folder.")
    weights, videos = weights_and_videos(paths)
    kinds = frozenset([*save, "video"] if "map" in save or not out else save)
    detector = Detector.load(weights, device, code=code)
    job = run.Job(detector, detector.config(mode, link, scale), detector.threshold(confidence), videos, kinds)
    run.predict(job, out, overwrite)
