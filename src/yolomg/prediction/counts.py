"""What `yolomg predict` counts for each video, and how it shows its progress and its findings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock

from yolomg.core.console import progress, say
from yolomg.core.detections import BIRD, NO_TRACK, Found
from yolomg.core.errors import listing
from yolomg.formats.summary import VideoSummary
from yolomg.video.source import Recording, rough_length
from yolomg.video.stretches import in_words

READINGS = {
    "fields": "interlaced, and is read by the earlier field of each frame",
    "hdr": "HDR, and is tone-mapped",
    "aspect": "stored with pixels that are not square. The boxes are in those pixels",
}
WORTH_A_LOOK = 0.1
FEWEST_FRAMES, LEAST_FPS = 8, 3
"""A track can form only in this many frames or more, at this rate or more."""


def count(found: Found, video: VideoSummary, tracks: set[int]) -> None:
    """Adds one frame's reported detections to the video's summary, and their track numbers to `tracks`."""
    video.frames += 1
    video.skipped = found.frame + 1 - video.frames
    if not len(found.xyxy):
        return
    video.detections += len(found.xyxy)
    video.frames_with_detections += 1
    tracks.update(found.track_id[found.track_id != NO_TRACK].tolist())
    video.tracks = len(tracks)
    if video.first_detection is None:
        video.first_detection = found.frame
    if found.confidence[0] > (video.best_confidence or 0):
        video.best_confidence, video.best_frame = float(found.confidence[0]), found.frame


def count_birds(candidates: Found, video: VideoSummary, birds: set[int]) -> None:
    """Adds the tracks that are taken for birds in one frame to `birds`, and counts them in the video's summary."""
    birds.update(candidates.track_id[candidates.verdict == BIRD].tolist())
    video.bird_tracks = len(birds)


def describe(name: str, video: VideoSummary) -> str:
    if not video.frames:
        return f"{name}: could not be read."
    found = f"nothing found in {video.frames:,} frames."
    if video.nearest_miss >= WORTH_A_LOOK:
        found += f" The best candidate had a confidence of {video.nearest_miss:.2f}. To see it, lower --confidence."
    if video.detections:
        tracks = f", on {video.tracks:,} track(s)" if video.tracks else ""
        found = (
            f"{video.detections:,} detections in {video.frames_with_detections:,} of {video.frames:,} frames{tracks}. "
            f"The first is in frame {video.first_detection}, "
            f"and the most confident ({video.best_confidence:.2f}) in frame {video.best_frame}."
        )
    stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in video.ms_per_frame.items())
    speed = f"{video.frames_per_second:.1f} frames a second. In ms a frame: {stages}."
    notes = [f"It is {what}." for key, what in READINGS.items() if key in video.reading]
    notes += [f"{video.bird_tracks:,} track(s) were taken for birds."] if video.bird_tracks else []
    if video.repeated:
        notes.append(f"{video.repeated:,} frames repeat an earlier picture, and have its results.")
    if video.lost:
        notes.append(f"It is damaged: frames {in_words(video.lost)} are lost.")
    title = f"{name} (partial)" if video.partial else name
    return "\n  ".join([f"{title}: {found}", *notes, speed])


def problems_in(videos: Mapping[str, VideoSummary]) -> list[str]:
    def cause_of(name: str, video: VideoSummary) -> str:
        lost = [f"{name}: damaged, so frames {in_words(video.lost)} are lost."] if video.lost else []
        return " ".join([*lost, *([] if video.ended else [video.error or f"{name}: stopped."])])

    partial = {name: video for name, video in videos.items() if video.partial}
    unbegun = [name for name, video in partial.items() if not video.frames and not video.error]
    lines = [
        f"{cause_of(name, video)} {video.frames:,} frames have results."
        for name, video in partial.items()
        if video.frames or video.error
    ]
    return [*lines, f"{listing(unbegun)}: stopped. No frames have results."] if unbegun else lines


def advise_on_stills(video: VideoSummary, fps: float) -> None:
    """Suggests --no-link if a video without tracks has too few frames, or too low a rate, to form any."""
    if 0 < video.frames < FEWEST_FRAMES or fps < LEAST_FPS:
        say("  Its frames are too few or too far apart for tracks. To judge each frame alone, add --no-link.")


def describe_losses(video: VideoSummary, mode: str) -> str:
    """Says how many frames of a camera or a URL were skipped, and how often it reconnected."""
    skipped = f"Skipped {video.skipped:,} of {video.frames + video.skipped:,} frames."
    if 10 * video.skipped > video.frames:
        remedies = "a smaller --scale" if mode == "guided" else "--mode guided or a smaller --scale"
        skipped += f" To keep up, try {remedies}."
    return f"  {skipped} Reconnected {video.reconnections:,} time(s)."


@contextmanager
def metered(videos: Mapping[str, Recording]) -> Iterator[Callable[[str, int | None], None]]:
    """Shows a progress bar, and yields a function that takes a video's finished frames, or None for all."""
    lengths = {name: rough_length(*video) for name, video in videos.items()}
    shown, lock = dict.fromkeys(videos, 0), Lock()
    title = next(iter(videos)) if len(videos) == 1 else f"{len(videos):,} videos"
    with progress(title, sum(lengths.values()), "frames") as advance:

        def reached(name: str, frames: int | None) -> None:
            with lock:
                now = max(lengths[name] if frames is None else min(frames, lengths[name]), shown[name])
                advance(now - shown[name])
                shown[name] = now

        yield reached
