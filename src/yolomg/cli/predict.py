from pathlib import Path

import click

from yolomg.cli import options
from yolomg.core.errors import InputError


@click.command()
@click.argument("weights", type=options.PATH)
@click.argument("videos", type=options.PATH, nargs=-1, required=True, metavar="VIDEO...")
@click.option("--out", type=options.FOLDER, required=True, metavar="DIR", help="For detections.csv and the rest.")
@click.option(
    "--save",
    type=click.Choice(["coco", "mot", "yolo", "video", "map"], False),
    multiple=True,
    help="Also write this. `map` is the video with the motion map beside it. Repeat for several.",
)
@options.mode("whole")
@click.option("--link", is_flag=True, help="Link detections over time: track numbers, and drones that stop.")
@options.confidence("Leave out detections below this. Default: 0.25, or validation's threshold if lower.")
@options.device
@click.option("--overwrite", is_flag=True, help="Replace earlier results in DIR.")
def predict(
    weights: Path,
    videos: tuple[Path, ...],
    out: Path,
    save: tuple[str, ...],
    mode: str | None,
    link: bool,
    confidence: float | None,
    device: str,
    overwrite: bool,
) -> None:
    """Find drones in videos or folders of frames, with no cache.

    WEIGHTS is a checkpoint or a run's folder.
    """
    from yolomg.inference.detector import Detector
    from yolomg.inference.folder import OutputFolder
    from yolomg.inference.run import Job, named_videos

    detector, kinds = Detector.load(weights, device), {*save, "video"} if "map" in save else {*save}
    least = detector.confidence if confidence is None else confidence
    job = Job(detector, detector.method(mode, link), least, kinds, OutputFolder(out))
    problems = job.run(named_videos(videos), weights, overwrite)
    click.echo(f"Detections with a confidence of {least:.2f} or more: {job.out.csv}")
    if problems:
        raise InputError("The results are partial.\n" + "\n".join(problems))
