"""`yolomg predict`: videos to a folder of detections."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from yolomg.core.console import progress, say
from yolomg.core.detections import MIN_CONFIDENCE
from yolomg.core.errors import InputError, Stopped
from yolomg.core.locations import new_run
from yolomg.core.signals import catching_stop
from yolomg.motion.pairs import Stopwatch
from yolomg.outputs import writers
from yolomg.outputs.folder import OutputFolder, Recorder, Summary, VideoSummary
from yolomg.outputs.provenance import Provenance
from yolomg.prediction.arguments import identities_of, why_unreadable
from yolomg.prediction.counts import count, describe, describe_losses
from yolomg.prediction.detector import Detector
from yolomg.prediction.video_detector import InferenceConfig
from yolomg.video.source import frame_rate

if TYPE_CHECKING:
    from yolomg.video.live.receiver import Receiver


@dataclass(frozen=True)
class Job:
    detector: Detector
    config: InferenceConfig
    confidence: float
    videos: Mapping[str, "Path | Receiver"]
    save: frozenset[str]
    """Of coco, mot, yolo, cvat, video and map, which is a part of the video."""

    def origin(self) -> Provenance:
        origin = self.detector.weights.origin(self.config)
        return origin.model_copy(update={"least_confidence": self.confidence * (self.confidence > MIN_CONFIDENCE)})


def predict(job: Job, out: Path | None, overwrite: bool) -> None:
    """Without `out`, the results go to a new folder under runs/. Raises if they are partial."""
    paths = {name: video if isinstance(video, Path) else video.feed.path for name, video in job.videos.items()}
    earlier = OutputFolder(out).replaceable(paths, job.save, overwrite) if out else set()
    require_readable(job, every_one=bool(earlier))
    folder = OutputFolder(out or new_run("predict"))
    videos = {name: VideoSummary(source=str(path)) for name, path in job.videos.items()}
    summary = Summary(**dict(job.origin()), save=sorted(job.save), videos=videos)
    say(f"Looking at {len(videos)} video(s) with {summary.weights}, at a confidence of {job.confidence:.2f} or more.")
    with catching_stop() as stop, explaining_failure(folder):
        recorder = folder.start(summary, earlier)
        write_videos(job, recorder, stop)
        partial = {name: video for name, video in summary.videos.items() if video.partial}
        problems = [
            f"{video.error or f'{name}: stopped.'} {video.frames:,} frames have results."
            for name, video in partial.items()
        ]
        recorder.save(problems)
    say(where_results_are(job, folder))
    if problems:
        raise (Stopped if stop.is_set() else InputError)("\n".join(["The results are partial.", *problems]))


@contextmanager
def explaining_failure(folder: OutputFolder) -> Iterator[None]:
    """Such as a full disk. Unlike a build, this cannot go on from where it was."""
    try:
        yield
    except OSError as error:
        left = f"The results in {folder.path} are partial. To start again, add --out {folder.path} --overwrite."
        raise InputError(
            f"{error.filename or folder.path}: {error.strerror}. "
            + (left if os.path.exists(folder.summary) else "No results were written.")
        ) from None


def require_readable(job: Job, every_one: bool) -> None:
    """Before anything is written. Earlier results are given up only if every video can take their place."""
    causes = []
    for video in job.videos.values():
        if cause := why_unreadable(video, job.config.scale):
            causes.append(cause)
        elif not every_one:
            return
    if causes:
        raise InputError("\n".join([*causes, *["The earlier results are as they were."] * every_one]))


def write_videos(job: Job, recorder: Recorder, stop: Event) -> None:
    """Fills in the recorder's summary as it goes."""
    folder, summary, journal = recorder.folder, recorder.summary, recorder.journal

    def origin() -> Provenance:
        seen = {name: identities_of(job.videos[name]) for name, video in summary.videos.items() if video.frames}
        return job.origin().model_copy(
            update={"footage": seen, "partial": any(video.partial for video in summary.videos.values())}
        )

    with ExitStack() as stack:
        shared = [stack.enter_context(writers.csv_writer(journal, folder.csv, job.detector.classes))]
        if "coco" in job.save:
            shared.append(stack.enter_context(writers.coco_writer(journal, folder.coco, job.detector.classes, origin)))
        for name in summary.videos:
            if not stop.is_set():
                write_video(job, recorder, name, shared, stop)


def own_writers(job: Job, recorder: Recorder, name: str, stack: ExitStack) -> list[writers.Writer]:
    """The outputs that each video has to itself."""
    folder, journal, video = recorder.folder, recorder.journal, recorder.summary.videos[name]
    chosen = []
    if "mot" in job.save:
        chosen.append(writers.mot_writer(journal, folder.file_of("mot", name), job.detector.classes))
    if "yolo" in job.save:
        chosen.append(writers.yolo_writer(journal, folder.file_of("yolo", name), job.detector.classes))
    if "cvat" in job.save:
        path = folder.file_of("cvat", name)
        chosen.append(writers.cvat_writer(journal, path, job.detector.classes, is_whole=lambda: not video.partial))
    if "video" in job.save:
        path, source = folder.file_of("video", name), job.videos[name]
        fps = frame_rate(source) if isinstance(source, Path) else source.fps
        chosen.append(writers.overlay_writer(journal, path, fps, job.detector.classes, "map" in job.save))
    return [stack.enter_context(writer) for writer in chosen]


def is_cut_short(results: Iterator[object], receiver: "Receiver | None") -> bool:
    """After a stop. That is how a camera or a stream ends, and a video that was at its last frame is whole too."""
    if receiver and receiver.is_endless:
        return False
    return next(results, None) is not None or bool(receiver and not receiver.has_given_all())


def write_video(job: Job, recorder: Recorder, name: str, shared: Sequence[writers.Writer], stop: Event) -> None:
    stopwatch, started, own, tracks = Stopwatch(), time.perf_counter(), None, set[int]()
    source, video = job.videos[name], recorder.summary.videos[name]
    receiver = None if isinstance(source, Path) else source
    if receiver:
        receiver.stop, receiver.notify = stop, say
    if is_endless := bool(receiver and receiver.is_endless):
        say(f"{receiver}: connected. Results go to {recorder.folder.csv} as they come. Press Ctrl-C to stop.")
    results = job.detector.with_frames(source, job.config, 0, stopwatch)
    nearest_miss = 0.0
    with ExitStack() as stack, closing(results), progress(name, None, "frames") as advance:
        try:
            for pair, candidates in results:
                found = candidates.take(is_kept := candidates.confidence >= job.confidence)
                nearest_miss = float(candidates.confidence[~is_kept].max(initial=nearest_miss))
                with stopwatch.timing("writing"):
                    if own is None:  # Only now, so that an unreadable video leaves no empty files.
                        own = own_writers(job, recorder, name, stack)
                    for write in (*shared, *own):
                        write(name, pair, found)
                del pair  # An 8K frame is too large to hold beside the next.
                count(found, video, tracks)
                recorder.frame_done()
                advance(1)
                if stop.is_set():
                    break
            video.partial = stop.is_set() and is_cut_short(results, receiver)
        except InputError as error:
            video.error = str(error)
    video.reconnections = receiver.reconnections if receiver else 0
    video.frames_per_second = video.frames / (time.perf_counter() - started)
    video.ms_per_frame = {stage: 1000 * seconds / max(video.frames, 1) for stage, seconds in stopwatch.seconds.items()}
    recorder.video_done(name)
    say(describe(name, video, nearest_miss))
    if video.frames and is_endless:
        say(describe_losses(video, job.config.mode))


def where_results_are(job: Job, folder: OutputFolder) -> str:
    lines = [f"Detections: {folder.csv}", *[f"COCO: {folder.coco}"] * ("coco" in job.save)]
    for kind, title in (("mot", "MOT"), ("yolo", "YOLO"), ("cvat", "CVAT"), ("video", "Video")):
        written = [path for name in job.videos if kind in job.save and (path := folder.file_of(kind, name)).exists()]
        if written:
            lines.append(f"{title}: {written[0].parent if written[1:] else written[0]}")
    return "\n".join(lines)
