"""Scores tracks. A score that the labels or the videos cannot support is None, and a note says why."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from yolomg.cache.reader import Cache, Clip
from yolomg.core.detections import MIN_CONFIDENCE, Found
from yolomg.core.errors import listing
from yolomg.core.version import digest_of
from yolomg.evaluation.metrics.matching import EXCUSED, FALSE_ALARM, Criterion, Matcher, Outcomes
from yolomg.evaluation.metrics.scored_frames import ScoredFrames
from yolomg.video.timeline import DEFAULT_FPS


class TrackCounts(BaseModel):
    reported: int = Field(description="This many tracks have a box at the threshold.")
    false: int = Field(description="This many tracks have more false alarms than hits.")
    minutes: float | None = Field(description="The scored frames stand for this many minutes of video.")
    drones: int | None = Field(None, description="The labels hold this many identities.")
    drones_found: int | None = Field(None, description="This many of those drones had a hit.")
    switches: int | None = Field(None, description="A drone went on under another track number this many times.")
    identities: str = Field(
        description="This digest covers the labels' identities, which `pins` leaves out. It must agree for two scores "
        "of tracks to be comparable."
    )
    notes: list[str] = Field([], description="The notes say what was assumed, and why any score is missing.")


class TrackScores(BaseModel):
    """Holds the scores of tracks, which are all None for detections that are not linked."""

    hota: float | None = Field(
        None,
        description="This is HOTA as a share of 1. Matched by centre, its similarity falls linearly from 1 at the "
        "label's centre, through 0.5 at the limit of a hit.",
    )
    idf1: float | None = Field(None, description="This is IDF1 as a share of 1.")
    mota: float | None = Field(None, description="This is MOTA as a share of 1.")
    false_alarms_per_minute: float | None = Field(
        None,
        description="This counts false tracks, which have more false alarms than hits. Each counts once however long "
        "it lasts, so read this beside `false_alarm_seconds_per_minute`.",
    )
    seconds_to_detect: float | None = Field(
        None, description="This is the median time from a drone's first label to its first hit."
    )
    tracks: TrackCounts | None = Field(None, description="These counts lie behind the scores of tracks.")


class ScoredVideo(NamedTuple):
    """Holds what the scores of tracks need to know about a video."""

    name: str
    numbers: np.ndarray
    """The scored frames have these numbers, in ascending order."""
    frames: int
    fps: float | None
    is_version_1: bool = False
    """If true, the video was cached by a version that dropped identities."""

    @classmethod
    def of(cls, cache: Cache, clip: Clip, numbers: list[int], fps: float | None) -> "ScoredVideo":
        is_version_1 = clip.record.footage is None
        return cls(clip.name, np.array(numbers), len(clip), fps or frame_rate(cache, clip), is_version_1)

    @property
    def spacing(self) -> int:
        """A scored frame typically stands for this many frames. A stretch without labels does not raise it."""
        return int(np.quantile(np.diff(self.numbers), 0.5, method="lower")) if len(self.numbers) > 1 else 1

    @property
    def covered(self) -> np.ndarray:
        """Each scored frame stands for this many frames of the video."""
        return np.minimum(np.diff(self.numbers, append=self.frames), self.spacing)


def frame_rate(cache: Cache, clip: Clip) -> float | None:
    """Returns a clip's frame rate, or None for a folder of pictures, whose recorded rate is only the default."""
    if clip.record.fps != DEFAULT_FPS:
        return clip.record.fps
    probe = cache.layout.probe(clip.name)
    is_file = probe and (probe.timeline["timestamps"] or not probe.timeline["seekable"])
    return DEFAULT_FPS if is_file else None


def numbered_over_videos(boxes: Found, video: np.ndarray) -> Found:
    """Returns the boxes with a `track_id` from 0 that is distinct for each video, class and track."""
    keys = np.column_stack([video[boxes.image], boxes.class_id, boxes.track_id])
    return boxes.replace(track_id=np.unique(keys, axis=0, return_inverse=True)[1].ravel())


def numbered_tracks(found: Found, video: np.ndarray) -> Found:
    """Numbers the tracks over all videos, and makes each box that has no number a track of its own."""
    track_id = np.where(found.track_id < 0, -1 - np.arange(len(found.xyxy)), found.track_id)
    return numbered_over_videos(found.replace(track_id=track_id), video)


def repeated(boxes: Found) -> np.ndarray:
    """Says whether each box shares its frame and `track_id` with another."""
    keys = boxes.track_id.astype(np.int64) * (int(boxes.image.max(initial=0)) + 1) + boxes.image
    _, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[key] > 1


def reported_tracks(scored: ScoredFrames, threshold: float, criterion: Criterion) -> tuple[Found, Outcomes]:
    """Returns the boxes that reach the threshold and that no region excuses, with their outcomes."""
    found = scored.found.take(scored.found.confidence >= max(threshold, MIN_CONFIDENCE))
    found = found.take(np.argsort(-found.confidence, kind="stable"))
    outcomes = Matcher(found, scored.labels, scored.excused, criterion.iou or 1).outcomes(criterion)
    return numbered_tracks(found.take(outcomes != EXCUSED), scored.video), outcomes[outcomes != EXCUSED]


def labels_with_identities(scored: ScoredFrames, videos: list[ScoredVideo]) -> tuple[Found | None, list[str]]:
    """Returns the labels with an identity each, or None if the drones cannot be told apart, and notes on that."""
    labels = numbered_over_videos(scored.labels, scored.video)
    video_of, is_unnamed = scored.video[labels.image], scored.labels.track_id < 0
    unnamed = np.unique(video_of[is_unnamed])
    unclear = np.union1d(video_of[repeated(labels)], np.intersect1d(unnamed, video_of[~is_unnamed]))
    concerned = [videos[position] for position in (unclear if len(unclear) else unnamed)]
    names, notes = listing([video.name for video in concerned]), []
    if len(unclear):
        notes.append(
            f"No HOTA, IDF1, MOTA or seconds to detect: the labels do not tell the drones of {names} apart. "
            "Give each drone an identity, or score a subset without these videos."
        )
    elif len(unnamed):
        notes.append(f"These have no identities and one target at a time, which counts as one drone: {names}.")
    if any(video.is_version_1 for video in concerned):
        notes.append(
            "A cache of version 1 holds no identities. If the label files have them, "
            "run `yolomg motionmaps` on the dataset again, which adds them and keeps the frames and maps."
        )
    return None if len(unclear) else labels, notes


def seconds_to_first_hit(labels: Found, outcomes: Outcomes, time: np.ndarray) -> np.ndarray:
    """Returns each drone's seconds from its first label to its first hit, or infinity if it is never found."""
    appears, is_hit = np.full((2, labels.track_id.max() + 1), np.inf)
    hit = labels.take(outcomes[outcomes >= 0])
    np.minimum.at(appears, labels.track_id, time[labels.image])
    np.minimum.at(is_hit, hit.track_id, time[hit.image])
    return np.asarray(is_hit - appears)


def timing_notes(videos: list[ScoredVideo]) -> list[str]:
    if untimed := [video.name for video in videos if not video.fps]:
        return [
            f"No false tracks a minute or seconds to detect: these have no frame rate: {listing(untimed)}. "
            "Give it with --fps."
        ]
    if (spacing := max(video.spacing for video in videos)) > 1:
        return [
            f"Scored frames are up to {spacing} apart, so a shorter false track may go uncounted, "
            "and the seconds to detect are only as fine as that."
        ]
    return []


def score_tracks(
    scored: ScoredFrames, videos: list[ScoredVideo], threshold: float, criterion: Criterion
) -> TrackScores:
    from yolomg.evaluation.metrics.mot_scores import mot_scores  # SciPy is slow to import.

    found, outcomes = reported_tracks(scored, threshold, criterion)
    labels, notes = labels_with_identities(scored, videos)
    excess_alarms = np.bincount(found.track_id, np.where(outcomes == FALSE_ALARM, 1, -1))
    is_timed = all(video.fps for video in videos)
    counts = TrackCounts(
        reported=len(excess_alarms),
        false=int((excess_alarms > 0).sum()),
        minutes=sum(video.covered.sum() / video.fps for video in videos if video.fps) / 60 if is_timed else None,
        identities=digest_of(scored.labels.track_id.tolist()),
        notes=notes + timing_notes(videos),
    )
    scores = TrackScores(tracks=counts, false_alarms_per_minute=counts.minutes and counts.false / counts.minutes)
    if labels is None or not len(labels.xyxy):
        return scores

    frame_seconds = np.concatenate([video.numbers / (video.fps or 1) for video in videos])
    wait = seconds_to_first_hit(labels, outcomes, frame_seconds)
    counts.drones, counts.drones_found = len(wait), int(np.isfinite(wait).sum())
    if np.isinf(median := float(np.median(wait))):
        counts.notes.append("No seconds to detect: half of the drones or more were never found.")
    elif is_timed:
        scores.seconds_to_detect = median

    if (twice := repeated(found)).any():
        video = videos[scored.video[found.image[twice][0]]]
        counts.notes.append(f"No HOTA, IDF1 or MOTA: a track of {video.name} has two boxes in one frame.")
    else:
        scores.hota, scores.idf1, scores.mota, counts.switches = mot_scores(found, labels, criterion)
    return scores
