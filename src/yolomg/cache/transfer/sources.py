"""The two things that a cache's files can be read from, a folder and a bucket, behind one interface."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from yolomg.cache.catalogue.digests import labels_digest
from yolomg.cache.format.array import StoredArray
from yolomg.cache.format.layout import PROBE, RECORD, VIDEO, video_folder
from yolomg.cache.format.records import read_bytes
from yolomg.cache.format.schema import ClipRecord, DatasetRecord, RecipeRecord, Store
from yolomg.cache.format.shard import ShardFile
from yolomg.cache.maintenance.verify import damage_in, verify_shard
from yolomg.cache.reader import Cache, chosen_maps, videos_in
from yolomg.cache.transfer.batches import in_parallel
from yolomg.cache.transfer.bucket import Bucket, md5_of, tries
from yolomg.cache.transfer.commits import latest, lineage
from yolomg.cache.transfer.ledger import Ledger
from yolomg.cache.transfer.manifest import File, Manifest
from yolomg.core.errors import CacheError, listing
from yolomg.core.version import digest_of


class Source(ABC):
    """A cache with one set of maps. Its files are named by their paths within the cache."""

    address: str
    store: Store
    lossless: bool
    dataset: DatasetRecord
    videos: set[str]
    motion: str
    recipe: RecipeRecord
    files: dict[str, File]
    """Each file that `files_of` has listed, with a digest that changes when the file does, and its size."""

    def choose(self, splits: Sequence[str], videos: Sequence[str] = ()) -> list[str]:
        """Returns the videos of these splits and these `videos`, or every video if none is asked for."""
        asked = set(videos).union(*(videos_in(self.dataset.groups, split, self.address) for split in splits))
        return sorted(self.videos & asked if splits or videos else self.videos)

    def files_for(self, splits: Sequence[str], videos: Sequence[str]) -> dict[str, list[str]]:
        """Returns the files of each video that `choose` picks."""
        return {name: self.files_of(name) for name in self.choose(splits, videos)}

    @abstractmethod
    def reopened(self) -> "Source":
        """Returns the cache as it is now, with the same maps."""

    @abstractmethod
    def files_of(self, video: str) -> list[str]:
        """Lists a video's files, apart from its record. It raises if the video is incomplete."""

    @abstractmethod
    def records(self, names: Iterable[str], held: Mapping[str, ClipRecord]) -> dict[str, ClipRecord]:
        """Returns the records of these videos, and those of the records in `held` that are still current."""

    @abstractmethod
    def tokens(self) -> tuple[set[str], set[str]]:
        """Returns the tokens of the publications that hold this cache's labels, and of all that it descends from."""

    @abstractmethod
    def batches(self, paths: Iterable[str]) -> list[list[str]]:
        """Groups the files that are best read together."""

    @abstractmethod
    def read(self, batch: list[str]) -> dict[str, bytes]:
        """Returns the content of each file in a batch, once it has passed its checksum."""

    @abstractmethod
    def is_copy(self, path: str, copy: Path) -> bool:
        """Says whether `copy` is a sound copy of a file, by reading the copy alone."""


class FolderSource(Source):
    def __init__(self, cache: Cache) -> None:
        self.cache, self.address, self.videos = cache, str(cache.path), set(cache)
        self.store, self.lossless, self.dataset = cache.layout.store, cache.layout.lossless, cache.dataset
        self.motion, self.recipe, self.files = cache.motion, cache.recipe, {}
        self.shards: dict[str, ShardFile] = {}
        self.small: dict[str, bytes] = {}

    def reopened(self) -> Source:
        return FolderSource(Cache(self.cache.layout, self.motion))

    def add_small(self, path: str, content: bytes) -> str:
        self.small[path], self.files[path] = content, File(md5_of(content), len(content))
        return path

    def files_of_array(self, array: StoredArray) -> list[str]:
        folder, version = array.folder.relative_to(self.cache.path), digest_of(array.record.model_dump())
        shards = {f"{folder}/{shard.path.name}": shard for shard in array.shards}
        self.shards |= shards
        self.files |= {path: File(version, shard.size or 0) for path, shard in shards.items()}
        small = {name: array.side_file(name) for name in array.record.files} | {RECORD: array.record.to_bytes()}
        return [*shards, *(self.add_small(f"{folder}/{name}", content) for name, content in small.items())]

    def record_of(self, video: str) -> str:
        return self.add_small(f"{video_folder(video)}/{VIDEO}", self.cache.record(video).to_bytes())

    def probe_of(self, video: str) -> list[str]:
        probe = self.cache.layout.probe(video)
        return [self.add_small(f"{video_folder(video)}/{PROBE}", probe.to_bytes())] if probe else []

    def files_of(self, video: str) -> list[str]:
        arrays = self.cache.complete_clip(video).arrays
        return [*(path for array in arrays for path in self.files_of_array(array)), *self.probe_of(video)]

    def sound_records(self, names: Iterable[str]) -> dict[str, ClipRecord]:
        """Returns the records of these videos, without those that are damaged or still being built."""
        records = {}
        for name in names:
            with suppress(CacheError):
                records[name] = self.cache.record(name)
        return records

    def records(self, names: Iterable[str], held: Mapping[str, ClipRecord]) -> dict[str, ClipRecord]:
        current = [
            name for name, record in self.sound_records(self.videos & held.keys()).items() if record == held[name]
        ]
        return {name: self.cache.record(name) for name in sorted({*names, *current})}

    def tokens(self) -> tuple[set[str], set[str]]:
        bases = Ledger(self.cache.layout).bases_of(self.dataset)
        present = bases and labels_digest(self.dataset, self.sound_records(self.videos))
        return {token for token, digest in bases if digest == present}, {token for token, _ in bases}

    def batches(self, paths: Iterable[str]) -> list[list[str]]:
        return [[path] for path in paths]

    def read(self, batch: list[str]) -> dict[str, bytes]:
        for path in self.shards.keys() & batch:
            verify_shard(self.shards[path])
        return {path: self.small[path] if path in self.small else read_bytes(self.cache.path / path) for path in batch}

    def is_copy(self, path: str, copy: Path) -> bool:
        if shard := self.shards.get(path):
            return not damage_in(ShardFile(copy, shard.store, shard.tiling, shard.shard, shard.size))
        return copy.read_bytes() == self.small[path]


class BucketSource(Source):
    def __init__(self, bucket: Bucket, manifest: Manifest, motion: str | None) -> None:
        self.bucket, self.manifest, self.address, self.videos = bucket, manifest, bucket.url, set(manifest.videos)
        self.store, self.lossless = manifest.store, manifest.lossless
        self.dataset = manifest.dataset.replace(dropped=sorted(manifest.dropped()))
        self.motion = chosen_maps(list(manifest.recipes), motion, bucket.url)
        self.recipe, self.files = manifest.recipes[self.motion], {}

    def reopened(self) -> Source:
        return BucketSource(*open_published(self.address), self.motion)

    def files_of(self, video: str) -> list[str]:
        entry, folder = self.manifest.videos[video], video_folder(video)
        if not (arrays := entry.folders_for(self.recipe.key)):
            raise CacheError(f"{self.address} lacks the '{self.motion}' maps of {video}. Publish them, or use --split.")
        files = {
            f"{folder}/{entry.source}/{array}/{name}": file
            for array in arrays
            for name, file in entry.arrays[array].items()
        }
        files |= {f"{folder}/{PROBE}": entry.probe} if entry.probe else {}
        self.files |= files
        return list(files)

    def records(self, names: Iterable[str], held: Mapping[str, ClipRecord]) -> dict[str, ClipRecord]:
        videos = self.manifest.videos
        names, held = set(names), {name: held[name] for name in held.keys() & videos}
        records = {name: one for name, one in held.items() if md5_of(one.to_bytes()) == videos[name].record.digest}
        # An earlier release may have written an equal record in other bytes, so held ones are compared too.
        wanted = {f"{video_folder(name)}/{VIDEO}": name for name in sorted({*names, *held} - records.keys())}
        self.files |= {path: videos[name].record for path, name in wanted.items()}
        for contents in in_parallel("Reading labels", self.read, self.batches(wanted), {}):
            records |= {wanted[path]: ClipRecord.from_bytes(content, Path(path)) for path, content in contents.items()}
        return {name: record for name, record in sorted(records.items()) if name in names or record == held[name]}

    def tokens(self) -> tuple[set[str], set[str]]:
        return {self.manifest.labels}, set(lineage(self.bucket, self.manifest))

    def batches(self, paths: Iterable[str]) -> list[list[str]]:
        by_object = defaultdict(list)
        for path in paths:
            by_object[self.manifest.place(self.files[path]).object].append(path)
        return list(by_object.values())

    def read(self, batch: list[str]) -> dict[str, bytes]:
        files = {path: self.files[path] for path in batch}
        offsets = {path: self.manifest.place(file).offset for path, file in files.items()}
        start, stop = min(offsets.values()), max(offsets[path] + file.size for path, file in files.items())
        key = f"objects/{self.manifest.place(files[batch[0]]).object}"
        for _ in tries():
            span = self.bucket.read(key, start, stop)
            contents = {path: span[at - start : at - start + files[path].size] for path, at in offsets.items()}
            if not (spoilt := [path for path in batch if not self.manifest.matches(files[path], contents[path])]):
                return contents
        raise CacheError(
            f"{self.address}/{key}, which holds {listing(spoilt)}, fails its checksum. "
            "Delete that object, and publish again from a sound copy of the cache."
        )

    def is_copy(self, path: str, copy: Path) -> bool:
        return md5_of(copy.read_bytes()) == self.files[path].digest


def open_published(url: str) -> tuple[Bucket, Manifest]:
    if not (manifest := latest(bucket := Bucket(url))[1]):
        raise CacheError(f"{bucket.url}: no cache has been published there. Do so with `yolomg cache stage DIR URL`.")
    return bucket, manifest
