"""Makes a folder a copy of a cache. The files go first, and then one rename switches the copy to the new labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from yolomg.cache.catalogue.digests import labels_digest
from yolomg.cache.format.layout import DAMAGED, DATASET, PROBE, RECORD, VIDEO, Layout, dataset_in, video_folder
from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.cache.transfer.batches import in_parallel
from yolomg.cache.transfer.ledger import Ledger, editing_ledger
from yolomg.cache.transfer.sources import Source
from yolomg.core.errors import CacheError
from yolomg.core.files import require_space, sweep_temporaries, write_atomically


def require_a_copy(target: Layout, source: Source) -> DatasetRecord | None:
    """Returns the dataset record in the folder, if it has one. It raises unless that is a copy of the same dataset.

    A folder whose dataset record is lost counts as a copy only if it has no labels but the source's.
    """
    staged = dataset_in(target.root)
    held = {} if staged else target.video_records()
    if (staged and not staged.staged_from) or (held and source.records([], held) != held):
        raise CacheError(f"{target.root}: a cache in its own right, not a staged copy. Name a new folder.")
    if staged and staged.name != source.dataset.name:
        raise CacheError(f"{target.root}: a copy of the dataset '{staged.name}'. Name a new folder.")
    return staged


def hiding_others(target: Layout, dataset: DatasetRecord) -> DatasetRecord:
    """Returns the dataset record with every other video in the folder hidden. A run may still be reading those."""
    dropped = dataset.taken_out - set(dataset.videos)
    unstaged = set(target.video_folders()) - {*dataset.videos, *dropped}
    return dataset.replace(dropped=sorted(dropped | unstaged), unstaged=sorted(unstaged))


def copy_files(source: Source, paths: Sequence[str], ledger: Ledger) -> dict[str, int]:
    """Copies those of these files that the ledger's cache lacks, and returns their sizes."""
    root = ledger.layout.root

    def state_of(path: str) -> tuple[str, int, int]:
        status = (root / path).stat()
        return source.files[path].digest, status.st_size, status.st_mtime_ns

    def is_there(path: str) -> bool:
        if not (root / path).is_file() or (root / f"{path}{DAMAGED}").exists():
            return False
        # `verify` marks neither a probe nor the files of an array whose record is damaged.
        may_be_unmarked = path.endswith(PROBE) or (root / path).with_name(RECORD + DAMAGED).exists()
        state = state_of(path)
        if (may_be_unmarked or state != ledger.files.get(path)) and not source.is_copy(path, root / path):
            return False
        ledger.files[path] = state
        return True

    def write(path: str, content: bytes) -> None:
        write_atomically(root / path, [content], root)
        ledger.files[path] = state_of(path)
        (root / f"{path}{DAMAGED}").unlink(missing_ok=True)

    def copy(batch: list[str]) -> dict[str, bytes]:
        """Writes a batch of files, but returns the records of arrays, since those make an array readable."""
        contents = source.read(batch)
        for path in (path for path in batch if not path.endswith(RECORD)):
            write(path, contents.pop(path))
        return contents

    missing = {path: source.files[path].size for path in paths if not is_there(path)}
    require_space(root, sum(missing.values()), "Free some, or stage to another disk.")
    kept_back = in_parallel("Staging", copy, source.batches(missing), missing)
    records = {path: content for contents in kept_back for path, content in contents.items()}
    in_parallel("Finishing", lambda batch: write(batch[0], records[batch[0]]), [[path] for path in records], {})
    return missing


def write_video_records(target: Layout, records: Mapping[str, ClipRecord]) -> None:
    """Gives each video of a staged copy the file of its own that a build, or a reader other than yolomg, looks for."""
    paths = {name: target.video(name) / VIDEO for name in records}
    outdated = [[name] for name in records if ClipRecord.read_if_sound(paths[name]) != records[name]]
    in_parallel("Finishing", lambda batch: target.write(paths[batch[0]], records[batch[0]]), outdated, {})


def stage(source: Source, destination: Path, splits: Sequence[str] = (), videos: Sequence[str] = ()) -> list[int]:
    """Makes `destination` a cache of these splits and videos, or of all. Returns the sizes of the files it copied.

    Videos that were staged earlier stay visible while they are current. Jobs that stage to one folder take turns.
    """
    target = Layout.for_building(destination.absolute(), source.store, source.lossless)
    before = require_a_copy(target, source)
    chosen = source.files_for(splits, videos)
    target.create()
    with editing_ledger(target) as ledger:
        if (staged := require_a_copy(target, source)) != before:
            source = source.reopened()  # The job that came first may have staged newer labels than this one has read.
            chosen = source.files_for(splits, videos)
        names, paths = list(chosen), [path for files in chosen.values() for path in files]
        target.upgrade()
        if staged and staged.records is None:  # Or else the videos that are arriving would show before the switch.
            shown = staged.replace(videos=target.videos(staged), records=target.video_records())
            target.write(target.root / DATASET, shown)
        copied = copy_files(source, paths, ledger)
        # A build holds no lock, and not every file system has one, so the copy may have changed meanwhile.
        staged = require_a_copy(target, source)
        held = target.video_records() if staged else {}
        records = source.records(names, held)
        dataset = hiding_others(target, source.dataset.replace(videos=list(records)))
        ledger.note_staging(staged, labels_digest(dataset, records), *source.tokens())
        ledger.save()
        target.write(target.recipe(source.motion), source.recipe)
        dataset = dataset.replace(staged_from=source.address, records=records)
        target.write(target.root / DATASET, dataset)  # This is the switch.
        ledger.bases = ledger.bases_of(dataset)
        write_video_records(target, records)
        for folder in {".", "recipes", *map(video_folder, names), *(path.rpartition("/")[0] for path in paths)}:
            sweep_temporaries(target.root / folder)
    return [*copied.values(), *(len(records[name].to_bytes()) for name in names if records[name] != held.get(name))]


def prepare_for_building(layout: Layout) -> None:
    """Moves a staged copy's labels out of its dataset record, into the files that a build reads and replaces."""
    if not (dataset := dataset_in(layout.root)) or dataset.records is None:
        return
    with editing_ledger(layout) as ledger:
        if (dataset := layout.dataset()).records is not None:  # Another job may have done it meanwhile.
            ledger.bases = ledger.bases_of(dataset)
            ledger.save()
            write_video_records(layout, dataset.records)
            layout.write(layout.root / DATASET, hiding_others(layout, dataset.replace(records=None)))
