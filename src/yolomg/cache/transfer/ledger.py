"""What a cache remembers of its transfers. Without that, files are checked again and changed labels count as stale."""

from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress

from yolomg.cache.format.layout import RECORDS, Layout
from yolomg.cache.format.records import Record, read_if_sound
from yolomg.cache.transfer.labels import labels_digest
from yolomg.core.files import locked, share_like

LEDGER, LOCK = ".transfers.json", ".lock"
PAST = "before "
"""Put before a digest, it marks a publication that those labels descend from, but are not equal to."""


class Ledger:
    def __init__(self, layout: Layout) -> None:
        self.layout, record = layout, read_if_sound(layout.root / LEDGER) or {}
        self.files: dict[str, list] = record.get("files", {})
        """The digest, size and date of each staged file when it was last checked, by its path in the cache."""
        pairs = record.get("bases", record.get("tokens", {}).items())
        self.bases: set[tuple[str, str]] = {(token, digest) for token, digest in pairs}
        """The token of each publication that the cache gave or took, with the digest of its own labels at that time."""

    def bases_of(self, dataset: Record) -> set[tuple[str, str]]:
        """Returns the bases that hold for this dataset record.

        Staging replaces a copy's labels, so a copy's bases are only those that were noted for its present ones.
        """
        if RECORDS not in dataset:
            return self.bases
        present = labels_digest(dataset, dataset[RECORDS])
        return {(token, digest) for token, digest in self.bases if digest in (present, PAST + present)}

    def note_staging(self, staged: Record, digest: str, tokens: Set[str], lineage: Set[str]) -> None:
        """Notes that the copy `staged` is to get the labels with this digest, as published under these `tokens`.

        If their `lineage` holds the copy's present labels, they descend from all that those do.
        """
        before = self.bases_of(staged)
        if any(token in lineage and not then.startswith(PAST) for token, then in before):
            self.bases |= {(token, PAST + digest) for token, _ in before}
        self.bases |= {(token, digest) for token in tokens}

    def save(self) -> None:
        self.layout.write(self.layout.root / LEDGER, {"files": self.files, "bases": sorted(self.bases)})


@contextmanager
def editing_ledger(layout: Layout) -> Iterator[Ledger]:
    """Yields the cache's ledger and saves it afterwards. Other jobs that want to edit it wait meanwhile."""
    with suppress(FileExistsError):
        (layout.root / LOCK).touch(exist_ok=False)
        share_like(layout.root / LOCK, layout.root)
    with locked(layout.root / LOCK):
        ledger = Ledger(layout)
        try:
            yield ledger
        finally:
            ledger.save()
