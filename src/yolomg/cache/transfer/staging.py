"""Copies what one run needs to a node's own disk."""

import errno
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from yolomg.cache.array import StoredArray
from yolomg.cache.format.layout import DAMAGED, DATASET, PROBE, RECORD, VIDEO, Layout
from yolomg.cache.format.records import DamagedFile, read_bytes, read_if_sound, write_if_changed
from yolomg.cache.format.shard import ShardFile
from yolomg.cache.maintenance.verify import READ_THREADS, verify_shard
from yolomg.cache.reader import Cache, Clip, videos_in
from yolomg.core.console import progress
from yolomg.core.errors import CacheError
from yolomg.core.files import require_space, retry_if_stale, sweep_temporaries, write_atomically

SECOND_NS = 10**9


@retry_if_stale
def is_current(shard: ShardFile, copy: Path) -> bool:
    """A copy gets its original's date only once it has been verified."""
    if not copy.exists() or copy.with_name(copy.name + DAMAGED).exists():
        return False
    copied, original = copy.stat(), shard.path.stat()
    tick_ns = 1000 if copied.st_mtime_ns % SECOND_NS else SECOND_NS  # Lustre keeps only whole seconds.
    return copied.st_size == shard.size and copied.st_mtime_ns // tick_ns == original.st_mtime_ns // tick_ns


def copy_shard(shard: ShardFile, copy: Path, root: Path) -> None:
    def check(temporary: Path) -> None:
        try:
            verify_shard(ShardFile(temporary, shard.store, shard.tiling, shard.shard, shard.size))
        except DamagedFile as error:
            if not temporary.exists():
                raise OSError(errno.ENOENT, "Another job finished this file first") from None
            raise DamagedFile(shard.path, error.cause) from None
        os.utime(temporary, ns=(shard.path.stat().st_mtime_ns,) * 2)

    if not is_current(shard, copy):  # Another job may have copied it meanwhile.
        write_atomically(copy, [read_bytes(shard.path)], root, check)
        copy.with_name(copy.name + DAMAGED).unlink(missing_ok=True)


def list_videos(cache: Cache, target: Layout, clips: Sequence[Clip]) -> None:
    """Videos staged for another run stay on the disk, as it may be reading them, but are hidden once outdated."""

    def is_outdated(name: str) -> bool:
        staged, original = (read_if_sound(layout.video(name) / VIDEO) for layout in (target, cache.layout))
        return name not in cache or staged != (original and cache.record(name))

    names = [clip.name for clip in clips]
    hidden = [name for name in target.video_folders() if name not in names and is_outdated(name)]
    listed = {"videos": names, "dropped": hidden, "staged_from": str(cache.path)}
    target.write(target.root / DATASET, cache.dataset | listed)


def staging_target(destination: Path, store: str, lossless: bool, dataset: str) -> Layout:
    target = Layout.for_building(destination.absolute(), store, lossless)
    staged = read_if_sound(target.root / DATASET)
    if staged and "staged_from" not in staged:
        raise CacheError(f"{destination}: a cache in its own right, not a staged copy. Name a new folder.")
    if staged and staged["name"] != dataset:
        raise CacheError(f"{destination}: a copy of the dataset '{staged['name']}'. Name a new folder.")
    return target


def chosen_videos(
    listed: Mapping[str, list[str]],
    held: Iterable[str],
    splits: Sequence[str],
    place: object,
    videos: Sequence[str] = (),
) -> set[str]:
    """Those of these splits and these `videos` that are held, or all if none is asked for."""
    asked = {video for split in splits for video in videos_in(listed, split, place)}.union(videos)
    return {name for name in held if name in asked or not (splits or videos)}


def stage_cache(cache: Cache, destination: Path, splits: Sequence[str] = (), videos: Sequence[str] = ()) -> Path:
    """Make `destination` a cache of these splits and videos (or of every video) with one set of maps.

    Files that are already there are skipped, and any number of jobs may do this at once.
    """
    target = staging_target(destination, cache.layout.store, cache.layout.lossless, cache.name)
    clips = [
        cache.complete_clip(name) for name in sorted(chosen_videos(cache.splits, cache, splits, cache.path, videos))
    ]
    arrays: list[StoredArray] = [array for clip in clips for array in clip.arrays]

    def staged_path(path: Path) -> Path:
        return target.root / path.relative_to(cache.path)

    shards = [shard for array in arrays for shard in array.shards if not is_current(shard, staged_path(shard.path))]
    require_space(destination, sum(shard.size or 0 for shard in shards), "Free some, or stage to another disk.")
    target.create()
    target.upgrade()
    list_videos(cache, target, clips)  # First, so that an interrupted copy shows as incomplete.
    target.write(target.recipe(cache.motion), cache.recipe)
    with ThreadPoolExecutor(READ_THREADS) as pool, progress("Staging", len(shards), "files") as advance:
        for _ in pool.map(lambda shard: copy_shard(shard, staged_path(shard.path), target.root), shards):
            advance(1)
    for array in arrays:
        for name in array.record["files"]:
            write_if_changed(staged_path(array.folder / name), array.side_file(name), target.root)
        target.write(staged_path(array.folder / RECORD), array.record)
        sweep_temporaries(staged_path(array.folder))
    for clip in clips:
        if probe := read_if_sound(cache.layout.video(clip.name) / PROBE):
            target.write(target.video(clip.name) / PROBE, probe)
        target.write(target.video(clip.name) / VIDEO, clip.record)
    list_videos(cache, target, clips)  # Again: another job may have hidden them while they were incomplete.
    return destination
