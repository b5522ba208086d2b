from pathlib import Path

import click

from yolomg.cli import options
from yolomg.cli.evaluate import scale
from yolomg.outputs.formats import FORMATS

CHOICES = {name: form.help or form.files for name, form in FORMATS.items() if not form.always}


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="[WEIGHTS] VIDEO...")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Default: a new folder under runs/, with a video.")
@click.option(
    "--save",
    type=click.Choice(list(CHOICES), False),
    multiple=True,
    help=f"Also write this: {', '.join(f'{name} ({what})' for name, what in CHOICES.items())}. Repeat for several.",
)
@options.mode("guided, or whole with --no-link")
@click.option("--link/--no-link", default=True, help="Judge tracks, which is the default, or single frames.")
@options.look_ahead
@click.option("--birds", is_flag=True, help="Also report the tracks that are taken for birds, as the class `bird`.")
@click.option("--fps", type=float, help="Frames a second, in place of the video's own clock. For pictures it is 30.")
@scale
@options.confidence("Leave out detections below this. Default: 0.5 for judged tracks, else by the weights.")
@options.device
@options.code
@click.option("--overwrite", is_flag=True, help="Replace earlier results in DIR.")
def predict(
    sources: tuple[str, ...],
    out: Path | None,
    save: tuple[str, ...],
    mode: str | None,
    link: bool,
    look_ahead: bool,
    birds: bool,
    fps: float | None,
    scale: float,
    confidence: float | None,
    device: str,
    code: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Find drones in videos, with no cache.

    A VIDEO is a file, a folder of frames or a folder of videos. It may also be a pipe (-), a camera (camera:0 or
    /dev/video0) or a stream's URL (rtsp://...), for which a video is saved only with --save.

    WEIGHTS is a checkpoint, an ONNX file or a run's folder. Default: `pretrained`, the weights that come with yolomg.
    """
    from yolomg.prediction import job as run
    from yolomg.prediction.arguments import weights_and_videos
    from yolomg.prediction.detector import Detector

    if overwrite and not out:
        raise click.UsageError("--overwrite needs --out. Without it, the results go to a new folder.")
    weights, videos = weights_and_videos(sources)
    # A feed may never end, so its video could fill the disk, and encoding it would cost frames.
    are_files = all(isinstance(video, Path) for video in videos.values())
    saves_video = "map" in save or (not out and are_files)
    formats = frozenset([*save, "video"] if saves_video else save)
    detector = Detector.load(weights, device, code=code)
    config = detector.config(mode, link, scale, confidence, look_ahead and are_files, birds)
    run.predict(run.Job(detector, config, videos, formats, fps), out, overwrite)
