"""`yolomg predict`: videos to a folder of detections."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from yolomg.core.console import progress, say
from yolomg.core.detections import MIN_CONFIDENCE
from yolomg.core.errors import InputError, Stopped
from yolomg.core.locations import new_run
from yolomg.core.signals import catching_stop
from yolomg.motion.pairs import Stopwatch, require_scalable
from yolomg.outputs.folder import OutputFolder, Recorder, Summary, VideoSummary
from yolomg.outputs.formats import FORMATS, formats_for, shown_by
from yolomg.outputs.provenance import Provenance
from yolomg.outputs.writing import Write, Writers
from yolomg.prediction.counts import advise_on_stills, count, describe, describe_losses
from yolomg.prediction.detector import Detector
from yolomg.prediction.provenance import identities_of, provenance_of
from yolomg.prediction.sources import Source, open_source
from yolomg.prediction.video_detector import InferenceConfig, classes_of
from yolomg.prediction.views import views_of
from yolomg.video.live.feeds import Feed


@dataclass(frozen=True)
class Job:
    detector: Detector
    config: InferenceConfig
    videos: Mapping[str, Path | Feed]
    save: frozenset[str]
    """Names in `FORMATS`."""
    fps: float | None = None

    def provenance(self, summaries: Mapping[str, VideoSummary]) -> Provenance:
        """Each video that has results is read once more, for its fingerprints."""
        provenance, confidence = provenance_of(self.detector.weights, self.config), self.config.confidence
        provenance.least_confidence = confidence if confidence > MIN_CONFIDENCE else 0.0
        provenance.footage = {name: identities_of(self.videos[name]) for name in summaries if summaries[name].frames}
        provenance.partial = any(video.partial for video in summaries.values())
        return provenance


def predict(job: Job, out: Path | None, overwrite: bool) -> None:
    """Without `out`, the results go to a new folder under runs/. Raises if they are partial."""
    paths = {name: video.path if isinstance(video, Feed) else video for name, video in job.videos.items()}
    earlier = OutputFolder(out).replaceable(paths, job.save, overwrite) if out else set()
    stop = Event()
    with open_sources(job, stop) as sources:
        require_readable(sources.values(), job.config.scale, every_one=bool(earlier))
        folder = OutputFolder(out or new_run("predict"))
        videos = {name: VideoSummary(source=str(video)) for name, video in job.videos.items()}
        summary = Summary(**dict(job.provenance(videos)), save=sorted(job.save), videos=videos)
        confidence = job.config.confidence
        say(f"Looking at {len(videos)} video(s) with {summary.weights}, at a confidence of {confidence:.2f} or more.")
        with catching_stop(stop), explaining_failure(folder):
            recorder = folder.start(summary, earlier)
            write_videos(job, sources, recorder, stop)
            problems = problems_in(summary)
            recorder.save(problems)
    say(where_results_are(job, folder))
    if problems:
        raise (Stopped if stop.is_set() else InputError)("\n".join(["The results are partial.", *problems]))


@contextmanager
def open_sources(job: Job, stop: Event) -> Iterator[dict[str, Source]]:
    sources = {name: open_source(video, job.config.step, stop, say, job.fps) for name, video in job.videos.items()}
    try:
        yield sources
    finally:
        for source in sources.values():
            source.close()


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


def require_readable(sources: Iterable[Source], scale: float, every_one: bool) -> None:
    """Before anything is written. Earlier results are given up only if every video can take their place."""
    causes = []
    for source in sources:
        try:
            require_scalable(source.first_shape(), scale)
        except InputError as error:
            causes.append(str(error))
        else:
            if not every_one:
                return
    if causes:
        raise InputError("\n".join([*causes, *["The earlier results are as they were."] * every_one]))


def write_videos(job: Job, sources: Mapping[str, Source], recorder: Recorder, stop: Event) -> None:
    """Fills in the recorder's summary as it goes."""
    classes = classes_of(job.detector.weights, job.config)
    writers = Writers(recorder, classes, lambda: job.provenance(recorder.summary.videos), job.config.confidence)
    with writers.open() as shared:
        for name, source in sources.items():
            if not stop.is_set():
                write_video(job, name, source, writers, shared, stop)


def write_video(job: Job, name: str, source: Source, writers: Writers, shared: Sequence[Write], stop: Event) -> None:
    stopwatch, started, own, tracks = Stopwatch(), time.perf_counter(), None, set[int]()
    recorder, nearest_miss = writers.recorder, 0.0
    video = recorder.summary.videos[name]
    if source.is_endless:
        table = recorder.folder.path_of(FORMATS["csv"])
        say(f"{video.source}: connected. Results go to {table} as they come. Press Ctrl-C to stop.")
    results = views_of(source, job.detector.recipe, replace(job.config, confidence=0), stopwatch, shown_by(job.save))
    with ExitStack() as stack, closing(results), progress(name, None, "frames") as advance:
        try:
            for view in results:
                candidates = view.candidates
                found = candidates.take(is_kept := candidates.confidence >= job.config.confidence)
                nearest_miss = float(candidates.confidence[~is_kept].max(initial=nearest_miss))
                with stopwatch.timing("writing"):
                    if own is None:  # Only now, so that an unreadable video leaves no empty files.
                        own = stack.enter_context(writers.open(name, source.fps))
                    for write in (*shared, *own):
                        write(name, view, found)
                del view  # An 8K frame is too large to hold beside the next.
                count(found, video, tracks)
                recorder.frame_done()
                advance(1)
                if stop.is_set():
                    break
            video.partial = stop.is_set() and has_frames_left(source, results)
        except InputError as error:
            video.error = str(error)
    video.reconnections = source.reconnections
    video.frames_per_second = video.frames / (time.perf_counter() - started)
    video.ms_per_frame = {stage: 1000 * seconds / max(video.frames, 1) for stage, seconds in stopwatch.seconds.items()}
    recorder.video_done(name)
    say(describe(name, video, nearest_miss))
    if video.frames and job.config.link and not video.detections:
        advise_on_stills(video, source.fps)
    if video.frames and source.is_endless:
        say(describe_losses(video, job.config.mode))


def has_frames_left(source: Source, results: Iterator[object]) -> bool:
    """After a stop. That is how a camera or a stream ends, and a video that was at its last frame is whole too."""
    return not source.is_endless and (next(results, None) is not None or source.is_cut_short)


def problems_in(summary: Summary) -> list[str]:
    return [
        f"{video.error or f'{name}: stopped.'} {video.frames:,} frames have results."
        for name, video in summary.videos.items()
        if video.partial
    ]


def where_results_are(job: Job, folder: OutputFolder) -> str:
    lines = []
    for form in formats_for(job.save):
        if written := [path for path in folder.paths_of(form, job.videos) if path.exists()]:
            lines.append(f"{form.title}: {written[0].parent if written[1:] else written[0]}")
    return "\n".join(lines)
