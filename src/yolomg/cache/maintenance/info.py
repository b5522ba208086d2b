"""`yolomg cache info`: what a cache holds, and how complete it is."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from rich.filesize import decimal

from yolomg.cache.format.array import StoredArray
from yolomg.cache.format.layout import FRAMES, Layout, motion_array
from yolomg.cache.format.schema import ClipRecord
from yolomg.cache.maintenance.remove import describe_recent, leftovers, size_of
from yolomg.core.errors import CacheError, listing
from yolomg.core.tables import Page, Table
from yolomg.motion.alignment import describe_outcomes
from yolomg.motion.recipe import as_options, is_outdated


@dataclass
class ArrayTotals:
    """The totals of one array, such as the frames, over all of a cache's videos."""

    incomplete: list[str] = field(default_factory=list)
    frames: int = 0
    bytes: int = 0
    strides: set[int] = field(default_factory=set)
    libraries: set[str] = field(default_factory=set)
    outcomes: Counter[str] = field(default_factory=Counter)


def totals_of(layout: Layout, videos: dict[str, ClipRecord], array: str) -> ArrayTotals:
    totals = ArrayTotals()
    for name, video in videos.items():
        source = layout.source(name, video.source)
        totals.incomplete.append(name)
        with suppress(CacheError):
            stored = StoredArray(source.folders(array)[0], layout.store)
            totals.frames += stored.tiling.rows
            totals.bytes += sum(stored.sizes.values())
            totals.strides.update(source.strides(array))
            totals.libraries.update(stored.record.libraries)
            totals.outcomes.update(stored.record.outcomes)
            if not stored.wrong_sizes():
                totals.incomplete.pop()
    return totals


def describe_array(title: str, totals: ArrayTotals, videos: int, details: list[str]) -> str:
    state = "complete"
    if totals.incomplete:
        state = f"INCOMPLETE: {videos - len(totals.incomplete)} of {videos} videos; lacks {listing(totals.incomplete)}"
    strides = "/".join(map(str, sorted(totals.strides))) or "-"
    head = f"{title}: {totals.frames:,} frames at stride {strides}, {decimal(totals.bytes)}, {state}"
    return "\n  ".join([head, *details, f"built with {', '.join(sorted(totals.libraries)) or '-'}"])


def describe_reviews(videos: Iterable[ClipRecord]) -> str:
    """Says where the labels of reviewed results came from, or nothing if none of the videos is one."""
    if not (reviews := [video.review for video in videos if video.review]):
        return ""
    given = Counter(verdict["by"] for review in reviews for verdict in review.verdicts)
    counts = " and ".join(f"{count:,} from the {source}" for source, count in given.items()) or "none"
    unjudged = sum(review.unjudged for review in reviews)
    return f"The boxes are model-labelled. Verdicts on their tracks: {counts}. Excused, as unjudged: {unjudged:,}."


def describe_cache(layout: Layout) -> Page:
    dataset = layout.dataset()
    videos = {name: layout.video_record(name, dataset) for name in layout.videos(dataset)}
    sizes = sorted({f"{video.width}×{video.height}" for video in videos.values()})
    parts: list[Table | str] = [
        f"{layout.root}: {dataset.name}, {layout.store}, format version {layout.version}\n"
        f"{len(videos)} video(s) of {listing(sizes)}, updated from {dataset.data}\n"
        f"Classes: {', '.join(dataset.classes)}"
    ]
    if origin := describe_reviews(videos.values()):
        parts.append(origin)
    rows = []
    for split, listed in dataset.groups.items():
        labelled = [videos[name].label_counts() for name in listed if name in videos and videos[name].labels]
        frames, targets = (sum(counts[column] for counts in labelled) for column in (0, 1))
        rows.append([split, f"{len(labelled)} of {len(listed)}", frames, targets])
    parts.append(Table(["Split", "Videos", "Labelled frames", "Targets"], rows))
    kind = "lossless" if layout.lossless else "JPEG"
    parts.append(describe_array(f"Frames ({kind})", totals_of(layout, videos, FRAMES), len(videos), []))
    for name, recipe in layout.recipes().items():
        totals = totals_of(layout, videos, motion_array(recipe.key))
        settings = " ".join(as_options(recipe.settings))
        settings += ", by an earlier algorithm" if is_outdated(dict(recipe)) else ""
        parts.append(
            describe_array(f"Motion '{name}'", totals, len(videos), [settings, describe_outcomes(totals.outcomes)])
        )
    if earlier := layout.earlier_state_names():
        parts.append(f"Earlier labels and splits: {len(earlier)}. List them with `yolomg cache history DIR`.")
    if stale := leftovers(layout):
        parts.append(
            f"Leftovers: {decimal(sum(map(size_of, stale)))}. Free them with `yolomg cache remove DIR --leftovers`."
        )
    if recent := describe_recent(layout):
        parts.append(recent)
    return Page(parts)
