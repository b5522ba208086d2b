"""What a cache remembers of its transfers. Without it files are read again, and changed labels count as stale."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import starmap
from pathlib import Path

from yolomg.cache.format.layout import DAMAGED, Layout
from yolomg.cache.format.records import Record, read_if_sound
from yolomg.cache.maintenance.history import State
from yolomg.cache.transfer.bucket import object_of
from yolomg.cache.transfer.manifest import Object
from yolomg.core.version import digest_of

LEDGER = ".transfers.json"
KEPT_TOKENS = 20


def video_digest(name: str, record: Record) -> str:
    return digest_of([name, record["source"], record["labels"]])


def claims_of(labels: Mapping[str, str], dataset: Record) -> dict[str, str]:
    """Each video's name under two digests: that of its labels, and that of the list of its splits."""
    splits = {name: set(videos) for name, videos in sorted(dataset["splits"].items())}
    places = {digest_of([name, [split for split in splits if name in splits[split]]]): name for name in labels}
    return places | {digest: name for name, digest in labels.items()}


def labels_digest(state: State) -> str:
    """Of what a stale copy must not undo. Where the data lies is no part of that."""
    shared = {key: state.dataset.get(key) for key in ("name", "classes", "splits", "subsets")}
    return digest_of([shared, sorted(starmap(video_digest, state.videos.items()))])


class Ledger:
    def __init__(self, layout: Layout) -> None:
        self.layout, record = layout, read_if_sound(layout.root / LEDGER) or {}
        self.files: dict[str, list] = record.get("files", {})
        """By its path, each one's digest, size and date."""
        self.tokens: dict[str, str] = record.get("tokens", {})
        """The published labels that this cache has given or taken, each with the digest of its own at that time."""

    def key(self, path: Path) -> str:
        return os.path.relpath(path, self.layout.root)

    def note(self, path: Path, found: Object) -> None:
        self.files[self.key(path)] = [*found, path.stat().st_mtime_ns]

    def known(self, path: Path) -> Object | None:
        """Its digest, if it has not changed since that was taken."""
        status, (digest, *then) = path.stat(), self.files.get(self.key(path), [""])
        return (digest, status.st_size) if then == [status.st_size, status.st_mtime_ns] else None

    def holds(self, path: Path, wanted: Object) -> bool:
        if not path.is_file() or path.stat().st_size != wanted[1] or path.with_name(path.name + DAMAGED).exists():
            return False
        if not self.known(path):
            self.note(path, object_of(path.read_bytes()))
        return self.known(path) == wanted

    def agree(self, token: str, state: State) -> None:
        self.tokens = dict([*self.tokens.items(), (token, labels_digest(state))][-KEPT_TOKENS:])

    def save(self) -> None:
        with suppress(OSError):  # The cache may be read-only.
            self.layout.write(self.layout.root / LEDGER, {"files": dict(self.files), "tokens": self.tokens})
