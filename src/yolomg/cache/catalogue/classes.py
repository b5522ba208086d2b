"""A video's labels number the classes as they were when it was read, which may not be as the cache lists them now."""

from yolomg.cache.catalogue.history import EarlierState
from yolomg.cache.format.layout import Layout
from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.core.errors import CacheError

STALE_CAUSE = "were read before the descriptor's classes or label settings changed"


def stale_labels_error(name: str, video: ClipRecord) -> CacheError:
    return CacheError(
        f"The labels of {name} {video.unusable or STALE_CAUSE}. "
        "Run `yolomg motionmaps` again, with that video and its labels at hand."
    )


def is_stale(video: ClipRecord, dataset: DatasetRecord) -> bool:
    return bool(video.labels) and video.label_rules != dataset.label_rules


def classes_of(video: ClipRecord, layout: Layout) -> list[str]:
    """Returns the class names that a video's labels refer to by number.

    If its record has none, they come from an earlier state of the cache that had the same label rules.
    """
    states = (EarlierState.read_if_sound(layout.earlier_state(name)) for name in layout.earlier_state_names())
    alike = (state.dataset.classes for state in states if state and state.dataset.label_rules == video.label_rules)
    return video.classes or next(alike, [])


def with_classes_of(dataset: DatasetRecord, video: ClipRecord, layout: Layout) -> ClipRecord:
    """Returns the video's record, with each box's class at the place that its name has in `dataset`.

    If a box's class has no place there, the record keeps its numbers and says why under `unusable`.
    """
    if not (video.labels and is_stale(video, dataset)):
        return video
    ids, then = video.labels.class_id, classes_of(video, layout)
    now = {name.casefold(): place for place, name in enumerate(dataset.classes)}
    places = {old: now[name.casefold()] for old, name in enumerate(then) if name.casefold() in now}
    if lost := {old for old in ids if old >= 0} - places.keys():
        cause = f"hold the class '{then[min(lost)]}', which the cache no longer has" if then else STALE_CAUSE
        return video.replace(unusable=cause)
    is_only_reordered = dataset.unordered_rules and dataset.unordered_rules == video.unordered_rules
    return video.replace(
        classes=dataset.classes,
        label_rules=dataset.label_rules if is_only_reordered else video.label_rules,
        labels=video.labels.replace(class_id=[places.get(old, old) for old in ids]),
    )
