"""Where each thing lies in a cache, and the header that makes a folder one."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.format.records import Record, write_if_changed
from yolomg.cache.format.schema import (
    FORMAT_VERSION,
    ClipRecord,
    DatasetRecord,
    Header,
    ProbeRecord,
    RecipeRecord,
    Store,
)
from yolomg.core.errors import CacheError
from yolomg.core.files import TEMPORARY, retry_if_stale
from yolomg.core.locations import CACHE_HEADER, SLASH
from yolomg.core.urls import refuse_url

DATASET = "dataset.json"
HISTORY = "history"
VIDEO = "video.json"
PROBE = "probe.json"
RECORD = "record.json"
ALIGNMENT = "alignment.npz"
FRAMES = "frames"
DAMAGED = ".damaged"
"""`verify` leaves an empty file with this suffix beside a bad one, for the next build to find."""


def video_folder(name: str) -> str:
    """Returns the path of a video's folder within the cache."""
    return f"videos/{name.replace('/', SLASH)}"


def dataset_in(root: Path) -> DatasetRecord | None:
    """Returns the dataset record of the cache in this folder, if there is a sound one."""
    return DatasetRecord.read_if_sound(root / DATASET) if root.is_dir() else None


def motion_array(key: str) -> str:
    return f"motion-{key}"


def parse_array_folder(folder: str) -> tuple[str, int]:
    array, _, stride = folder.partition(".every")
    return array, int(stride) if stride.isdecimal() else 1


@retry_if_stale
def names_in(folder: Path) -> list[str]:
    """Returns the sorted names in a folder, without hidden ones. A folder that does not exist holds none."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def record_names(folder: Path) -> list[str]:
    return [name.removesuffix(".json") for name in names_in(folder) if name.endswith(".json")]


def covering(strides: Collection[int]) -> list[int]:
    """Returns the strides that no finer one contains, finest first: both of 3 and 4, but only the first of 2 and 4."""
    return sorted(stride for stride in strides if not any(stride % finer == 0 for finer in set(strides) - {stride}))


@dataclass(frozen=True)
class SourceFolder:
    """The folder that holds the frames and maps of one version of a video. Each array may be at several strides."""

    path: Path

    def folder(self, array: str, stride: int) -> Path:
        return self.path / (array if stride == 1 else f"{array}.every{stride}")

    def started(self, array: str) -> list[int]:
        """Returns the strides at which a build has begun this array, finest first."""
        return sorted(stride for name, stride in map(parse_array_folder, names_in(self.path)) if name == array)

    def strides(self, array: str) -> list[int]:
        """Returns the strides at which this array is finished and has not been replaced by a finer one."""
        return covering([stride for stride in self.started(array) if (self.folder(array, stride) / RECORD).exists()])

    def folders(self, array: str) -> list[Path]:
        """Returns the array's folders that are in use, finest first, or else those that a build has yet to finish."""
        return [self.folder(array, stride) for stride in self.strides(array) or self.started(array) or [1]]


@dataclass(frozen=True)
class Layout:
    root: Path
    store: Store
    lossless: bool
    version: int = FORMAT_VERSION

    @classmethod
    @retry_if_stale
    def open(cls, root: Path) -> "Layout":
        if not root.is_dir():
            refuse_url(os.path.relpath(root), "The cache's path")
            raise CacheError(f"{root}: there is no cache here. Build one with `yolomg motionmaps DATASET`.")
        if not (root / CACHE_HEADER).is_file():
            raise CacheError(
                f"{root}: not a yolomg cache, as it has no {CACHE_HEADER}. "
                "Name a cache, or build one in a new folder with `yolomg motionmaps DATASET --cache DIR`."
            )
        # Before the checksum, which a later format may compute in another way.
        with suppress(ValueError, KeyError, TypeError):
            version = json.loads((root / CACHE_HEADER).read_bytes())["record"]["format_version"]
            if version > FORMAT_VERSION:
                raise CacheError(
                    f"{root / CACHE_HEADER}: format version {version} is newer than this yolomg's {FORMAT_VERSION}. "
                    "Upgrade yolomg to use this cache."
                )
        header = Header.read_if_sound(root / CACHE_HEADER)
        if header is None:
            raise CacheError(
                f"{root / CACHE_HEADER}: fails its checksum. Copy that file from another cache that was built with "
                "the same --format and --lossless."
            )
        return cls(root, header.store, header.lossless, header.format_version)

    @classmethod
    def for_building(cls, root: Path, store: Store | None, lossless: bool | None) -> "Layout":
        """Returns the cache at `root`, or the one that `create` would make. A choice of None accepts what is there."""
        if root.exists() and not root.is_dir():
            raise CacheError(f"{root}: a file, not a folder. Name a new or empty folder with --cache.")
        if not root.exists() or all(path.match(TEMPORARY) or path.name == "lost+found" for path in root.iterdir()):
            return cls(root, store or "zarr", bool(lossless))
        found = cls.open(root)
        if store not in (None, found.store) or lossless not in (None, found.lossless):
            raise CacheError(
                f"{root}: holds {'lossless' if found.lossless else 'JPEG'} frames in {found.store}, and one cache "
                "has one format. Leave out --format and --lossless, or name another folder with --cache."
            )
        return found

    def create(self) -> None:
        self.for_building(self.root, self.store, self.lossless)  # Another build may have made it meanwhile.
        self.root.mkdir(parents=True, exist_ok=True)
        if not (self.root / CACHE_HEADER).exists():
            self.upgrade()

    def upgrade(self) -> None:
        """Marks the cache as being of the present format. Files of earlier formats stay valid in it."""
        header = Header(format_version=FORMAT_VERSION, store=self.store, lossless=self.lossless)
        self.write(self.root / CACHE_HEADER, header)

    def write(self, path: Path, record: Record) -> None:
        write_if_changed(path, record.to_bytes(), self.root)

    def dataset(self) -> DatasetRecord:
        if not (self.root / DATASET).exists():
            raise CacheError(
                f"{self.root / DATASET}: missing, so the cache is incomplete. "
                "Run the `yolomg motionmaps` or `yolomg cache stage` that began it again."
            )
        return DatasetRecord.read(self.root / DATASET)

    def video(self, name: str) -> Path:
        return self.root / video_folder(name)

    def source(self, name: str, source: str) -> SourceFolder:
        return SourceFolder(self.video(name) / source)

    def probe(self, name: str) -> ProbeRecord | None:
        return ProbeRecord.read_if_sound(self.video(name) / PROBE)

    def stored_strides(self, name: str) -> list[int]:
        return self.source(name, self.video_record(name).source).strides(FRAMES) or [1]

    def video_folders(self) -> list[str]:
        """Returns the videos that have a folder. Only the dataset's record tells a slash from a name's own `SLASH`."""
        folders = names_in(self.root / "videos")
        dataset = dataset_in(self.root) if any(SLASH in folder for folder in folders) else None
        listed = {self.video(name).name: name for name in (*dataset.videos, *dataset.dropped)} if dataset else {}
        return sorted(listed.get(folder, folder.replace(SLASH, "/")) for folder in folders)

    def videos(self, dataset: DatasetRecord | None = None) -> list[str]:
        """Returns the videos that a build has taken on, finished or not, and those that `dataset` lists."""
        stored = dataset or dataset_in(self.root)
        if stored and stored.records is not None:
            return stored.videos
        started = {name for name in self.video_folders() if set(names_in(self.video(name))) - {PROBE}}
        return sorted(started.difference(stored.dropped if stored else ()).union(dataset.videos if dataset else ()))

    def video_record(self, name: str, dataset: DatasetRecord | None = None) -> ClipRecord:
        """Returns the record of a video that goes with this dataset record."""
        staged = dataset and dataset.records and dataset.records.get(name)
        return staged or ClipRecord.read(self.video(name) / VIDEO)

    def video_records(self, names: Iterable[str] | None = None) -> dict[str, ClipRecord]:
        """Returns the records of these videos, or of all that the cache holds, without missing or damaged ones."""
        dataset, records = dataset_in(self.root), {}
        for name in self.videos() if names is None else names:
            with suppress(CacheError):
                records[name] = self.video_record(name, dataset)
        return records

    def earlier_state(self, name: str) -> Path:
        return self.root / HISTORY / f"{name}.json"

    def earlier_state_names(self) -> list[str]:
        return record_names(self.root / HISTORY)

    def recipe(self, name: str) -> Path:
        return self.root / "recipes" / f"{name}.json"

    def recipe_names(self) -> list[str]:
        return record_names(self.root / "recipes")

    def recipe_keys(self) -> set[str]:
        return {recipe.key for name in self.recipe_names() if (recipe := RecipeRecord.read_if_sound(self.recipe(name)))}

    def recipes_with(self, key: str) -> list[str]:
        return [name for name, recipe in self.recipes().items() if recipe.key == key]

    def recipes(self) -> dict[str, RecipeRecord]:
        """Returns the recipes by name. Maps are stored by key, so two names can share them."""
        return {name: RecipeRecord.read(self.recipe(name)) for name in self.recipe_names()}
