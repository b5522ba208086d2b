"""What a cache says about its videos, labels and splits: how that changed, and how to bring back what it said."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from yolomg.cache.format.layout import DATASET, FRAMES, VIDEO, Layout
from yolomg.cache.format.records import Record
from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.core.errors import InputError, listing, suggestion
from yolomg.core.version import digest_of


class CacheState(NamedTuple):
    dataset: DatasetRecord
    videos: dict[str, ClipRecord]

    @property
    def name(self) -> str:
        videos = {name: video.model_dump() for name, video in self.videos.items()}
        return digest_of([self.dataset.model_dump(), videos])[:8]

    @property
    def split_by_video(self) -> dict[str, str]:
        return {video: split for split, videos in self.dataset.splits.items() for video in videos}

    def with_dataset(self, **changes: Any) -> "CacheState":
        return CacheState(self.dataset.replace(**changes), self.videos)


class EarlierState(Record):
    replaced: str
    """The time at which another state took its place, in ISO 8601."""
    dataset: DatasetRecord
    videos: dict[str, ClipRecord]


def current_state(layout: Layout) -> CacheState:
    return CacheState(layout.dataset(), layout.video_records())


def label_change(name: str, before: ClipRecord, after: ClipRecord) -> str:
    counts = zip(before.label_counts(), after.label_counts(), ("labelled frames", "targets"), strict=True)
    changed = [f"{old:,} to {new:,} {what}" for old, new, what in counts if old != new]
    return f"{name} ({', '.join(changed)})" if changed else name


def changes(before: CacheState, after: CacheState) -> list[str]:
    """Returns one line for each kind of difference."""
    both = {name: (old, after.videos[name]) for name, old in before.videos.items() if name in after.videos}
    relabelled = {name: (old.labels, new.labels) for name, (old, new) in both.items() if old.labels != new.labels}
    retracked = [name for name, (old, new) in relabelled.items() if old and new and old.untracked() == new.untracked()]
    was, now, came_or_went = before.split_by_video, after.split_by_video, before.videos.keys() ^ after.videos.keys()
    old, new = before.dataset, after.dataset
    kinds = {
        "new videos": [name for name in after.videos if name not in before.videos],
        "dropped videos": [name for name in before.videos if name not in after.videos],
        "other frames": [name for name, (old, new) in both.items() if old.source != new.source],
        "other labels": [label_change(name, *both[name]) for name in relabelled if name not in retracked],
        "other track identities": retracked,
        "other splits": [
            f"{name} from {was.get(name, 'none')} to {now.get(name, 'none')}"
            for name in sorted({*was, *now} - came_or_went)
            if was.get(name) != now.get(name)
        ],
        "other subsets": [name for name in old.subsets | new.subsets if old.subsets.get(name) != new.subsets.get(name)],
        "other classes": new.classes if old.classes != new.classes else [],
        "another data folder": [new.data] if old.data != new.data else [],
    }
    return [f"  {kind}: {listing(names)}" for kind, names in kinds.items() if names]


def save_to_history(layout: Layout, state: CacheState) -> None:
    """Keeps a state that is about to be replaced."""
    earlier = EarlierState(replaced=datetime.now(UTC).isoformat(), dataset=state.dataset, videos=state.videos)
    layout.write(layout.earlier_state(state.name), earlier)


def describe_history(layout: Layout) -> str:
    """Lists the earlier states, newest first, each with what restoring it would change."""
    now, entries = current_state(layout), []
    for name in layout.earlier_state_names():
        earlier = EarlierState.read(layout.earlier_state(name))
        when = datetime.fromisoformat(earlier.replaced)
        lines = changes(now, state_after_restoring(layout, now, earlier)[0])
        effect = "Restoring it gives" if lines else "Restoring it changes nothing."
        entries.append((when, "\n".join([f"{name}: in use until {when:%Y-%m-%d %H:%M:%S} UTC. {effect}", *lines])))
    if not entries:
        return f"{layout.root} has no earlier labels or splits."
    return "\n".join(text for _, text in sorted(entries, reverse=True))


def state_after_restoring(layout: Layout, now: CacheState, earlier: EarlierState) -> tuple[CacheState, list[str]]:
    """Returns the restored state, and the videos whose old frames are gone. Those and newer videos are unchanged."""
    lost = [name for name, old in earlier.videos.items() if not layout.source(name, old.source).strides(FRAMES)]
    videos = now.videos | {name: record for name, record in earlier.videos.items() if name not in lost}
    dropped = {*now.dataset.dropped, *earlier.dataset.dropped} - videos.keys()
    unstaged = sorted(dropped - now.dataset.taken_out - earlier.dataset.taken_out) or None
    dataset = earlier.dataset.as_original().replace(videos=sorted(videos), dropped=sorted(dropped), unstaged=unstaged)
    return CacheState(dataset, videos), lost


def restore(layout: Layout, name: str) -> str:
    """Brings back an earlier state, keeps the one that it replaces, and returns what to tell the user."""
    if name not in (names := layout.earlier_state_names()):
        raise InputError(f"{layout.root} has no earlier state '{name}'. {suggestion(name, names)}")
    now = current_state(layout)
    wanted, lost = state_after_restoring(layout, now, EarlierState.read(layout.earlier_state(name)))
    notes = [f"Not restored, as the frames of that time have been removed: {listing(lost)}."] if lost else []
    if not (lines := changes(now, wanted)):
        return "\n".join(["Nothing to change.", *notes])
    save_to_history(layout, now)
    for video, content in wanted.videos.items():
        layout.write(layout.video(video) / VIDEO, content)
    layout.write(layout.root / DATASET, wanted.dataset)
    undo = f"To undo this, restore {now.name}. The next build from {wanted.dataset.data} takes the files there."
    return "\n".join([f"Restored {name}, which gives", *lines, *notes, undo])
