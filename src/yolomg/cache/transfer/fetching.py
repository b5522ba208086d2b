"""Stages a published cache into a folder."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from yolomg.cache.format.layout import DAMAGED, DATASET, FORMAT_VERSION, PROBE, RECORD, VIDEO, Layout
from yolomg.cache.maintenance.history import current_state
from yolomg.cache.reader import Cache, chosen_maps, open_cache
from yolomg.cache.transfer.bucket import Bucket, in_parallel
from yolomg.cache.transfer.ledger import Ledger
from yolomg.cache.transfer.manifest import Manifest, Object
from yolomg.cache.transfer.staging import chosen_videos, staging_target
from yolomg.core.console import say
from yolomg.core.errors import CacheError, InputError, listing
from yolomg.core.files import locked, require_space, sweep_temporaries, write_atomically
from yolomg.core.version import digest_of

Files = dict[Path, Object]


def manifest_in(bucket: Bucket) -> Manifest:
    if not (manifest := bucket.latest()[1]):
        raise CacheError(f"{bucket.url}: no cache has been published there. Do so with `yolomg cache stage DIR URL`.")
    if manifest.format_version > FORMAT_VERSION:
        raise CacheError(f"{bucket.url}: its format is newer than this yolomg's. Upgrade yolomg to use this cache.")
    return manifest


def files_for(manifest: Manifest, names: Sequence[str], key: str, target: Layout) -> tuple[Files, Files]:
    """The data, and the records that make it readable."""
    data, records = Files(), Files()
    for name in names:
        video, folder = manifest.videos[name], target.video(name)
        for array in video.folders_for(key):
            for file, wanted in video.arrays[array].items():
                (records if file == RECORD else data)[folder / video.source / array / file] = wanted
        data |= {folder / PROBE: video.probe} if video.probe else {}
        records[folder / VIDEO] = video.record
    return data, records


def fetch(url: str, destination: Path, motion: str | None, splits: Sequence[str] = ()) -> list[Object]:
    """As `stage_cache` does from a folder. Returns the objects that had to be fetched."""
    manifest = manifest_in(bucket := Bucket(url))
    return fetch_from(bucket, manifest, destination, chosen_maps(list(manifest.recipes), motion, url), splits, ())


def fetch_from(
    bucket: Bucket, manifest: Manifest, destination: Path, motion: str, splits: Sequence[str], videos: Sequence[str]
) -> list[Object]:
    dataset, key = manifest.dataset, manifest.recipes[motion]["key"]
    names = sorted(chosen_videos(dataset["splits"] | dataset["subsets"], manifest.videos, splits, bucket.url, videos))
    if lacking := [name for name in names if not manifest.videos[name].folders_for(key)]:
        raise CacheError(f"{bucket.url} lacks the '{motion}' maps of {listing(lacking)}. Publish them, or use --split.")
    (target := staging_target(destination, manifest.store, manifest.lossless, dataset["name"])).create()

    def get(path: Path) -> None:
        write_atomically(path, [bucket.get(missing[path], ledger.key(path))], target.root)
        ledger.note(path, missing[path])
        path.with_name(path.name + DAMAGED).unlink(missing_ok=True)

    def list_videos() -> None:
        """Others stay on the disk, as a run may be reading them, but are hidden once outdated."""
        current = (n for n, video in manifest.videos.items() if ledger.holds(target.video(n) / VIDEO, video.record))
        hidden = sorted({*target.video_folders()} - {*names, *current})
        target.write(target.root / DATASET, dataset | {"videos": names, "dropped": hidden, "staged_from": bucket.url})

    with locked(target.root / ".lock"):  # Or else the jobs on a node would each fetch every file.
        ledger, stages = Ledger(target), files_for(manifest, names, key, target)
        missing = {path: wanted for files in stages for path, wanted in files.items() if not ledger.holds(path, wanted)}
        require_space(destination, sum(size for _, size in missing.values()), "Free some, or stage to another disk.")
        target.upgrade()
        if not (target.root / DATASET).exists():  # So that an interrupted copy shows as incomplete.
            list_videos()
        target.write(target.recipe(motion), manifest.recipes[motion])
        try:
            for title, files in zip(("Staging", "Staging labels"), stages, strict=True):
                paths = [path for path in files if path in missing]
                in_parallel(title, get, paths, [files[path][1] for path in paths])
            list_videos()
            ledger.agree(manifest.labels, current_state(target))
        finally:
            ledger.save()
        for folder in {path.parent for path in missing}:
            sweep_temporaries(folder)
    return list(missing.values())


def own_scratch() -> Path:
    """In the node's temporary folder, where anyone could have taken the name first."""
    (folder := Path(tempfile.gettempdir(), f"yolomg-{os.getuid()}")).mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InputError(f"{folder} belongs to another user. Name a folder on this node with --set stage=DIR.")
    return folder


def fetch_for_training(
    url: str, stage: str | None, motion: str | None, key: str | None, videos: Sequence[str]
) -> Cache:
    """The maps with that `key`, or else those named `motion`. Without `videos`, those of `train` and `val`."""
    manifest = manifest_in(bucket := Bucket(url))
    if key and not (motion := next((name for name, one in manifest.recipes.items() if one["key"] == key), None)):
        raise CacheError(
            f"{url} lacks the maps of this run. Publish them with `yolomg cache stage DIR URL --motion NAME`."
        )
    motion = chosen_maps(list(manifest.recipes), motion, url)
    copy = (
        Path(stage).expanduser() if stage else own_scratch()
    ) / f"published-{digest_of(bucket.url)[:8]}-{os.getuid()}"
    say(f"Staging {bucket.url} to {copy}.")
    splits = [split for split in ("train", "val") if split in manifest.dataset["splits"] and not videos]
    fetch_from(bucket, manifest, copy, motion, splits, videos)
    return open_cache(copy, motion)
