"""Publishes a cache. The files go first and their manifest last, so a reader sees all of a change or none of it."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from yolomg.cache.format.layout import FORMAT_VERSION, PROBE, RECORD
from yolomg.cache.format.records import as_bytes, read_bytes, read_if_sound
from yolomg.cache.format.shard import ShardFile
from yolomg.cache.maintenance.history import State, changes
from yolomg.cache.maintenance.verify import verify_shard
from yolomg.cache.reader import Cache, Clip
from yolomg.cache.transfer.bucket import TRIES, Bucket, in_parallel, object_of
from yolomg.cache.transfer.ledger import Ledger, claims_of, labels_digest, video_digest
from yolomg.cache.transfer.manifest import Manifest, Object, Video
from yolomg.cache.transfer.staging import chosen_videos
from yolomg.core.console import say
from yolomg.core.errors import CacheError, InputError, listing

RACES = 8


class Publication:
    """One try, on top of the manifest that is the latest now."""

    def __init__(self, cache: Cache, bucket: Bucket, ledger: Ledger) -> None:
        self.cache, self.bucket, self.ledger = cache, bucket, ledger
        self.number, self.earlier = bucket.latest()
        self.sound, self.sent = bucket.sound_objects(), dict[Object, Path | bytes]()
        self.theirs = self.earlier.videos if self.earlier else {}
        self.their_claims = claims_in(self.theirs, self.earlier.dataset) if self.earlier else {}
        self.dataset = {key: value for key, value in cache.dataset.items() if key != "staged_from"}
        self.own = State(self.dataset, {name: cache.record(name) for name in cache})

    def their_state(self, earlier: Manifest) -> State:
        """Only the records that differ from this cache's are fetched."""
        videos = {}
        for name, video in earlier.videos.items():
            is_same = name in self.own.videos and object_of(as_bytes(self.own.videos[name])) == video.record
            videos[name] = (
                self.own.videos[name] if is_same else json.loads(self.bucket.get(video.record, name))["record"]
            )
        return State(earlier.dataset, videos)

    def gives_labels(self, take_over: bool) -> bool:
        """Whether its videos, labels and splits are to replace those there. Raises if both sides have changed them."""
        if not (earlier := self.earlier):
            return True
        layout, url = self.cache.layout, self.bucket.url
        if (earlier.dataset["name"], earlier.store, earlier.lossless) != (
            self.cache.name,
            layout.store,
            layout.lossless,
        ):
            raise InputError(f"{url}: holds another cache, of '{earlier.dataset['name']}'. Name another URL.")
        if "staged_from" in self.cache.dataset and not take_over:
            return False
        if take_over:
            return True
        if earlier.labels in self.ledger.tokens:
            self.require_no_undoing(earlier)
            return True
        theirs = self.their_state(earlier)
        both = theirs.videos.keys() & self.own.videos.keys()
        if labels_digest(only(theirs, both)) == labels_digest(only(self.own, both)):
            return True
        if labels_digest(self.own) == next(reversed(self.ledger.tokens.values()), None):
            say(f"{url} has newer labels than this cache, and they stay. Stage it into a new folder to get them.")
            return False
        differences = changes(
            only(theirs, both), self.own._replace(dataset=self.dataset | {"data": theirs.dataset["data"]})
        )
        raise InputError(
            "\n".join(
                [
                    f"{url} has labels that this cache has never seen, and publishing it would give:",
                    *differences,
                    "Stage those into a new folder, and make your changes there. To replace them, add --take-over.",
                ]
            )
        )

    def require_no_undoing(self, earlier: Manifest) -> None:
        """As when a fresh copy of the cache was built from a stale copy of the label files or the descriptor."""
        own = claims_of({name: video_digest(name, record) for name, record in self.own.videos.items()}, self.dataset)
        if undone := sorted({own[claim] for claim in own.keys() & earlier.replaced - self.their_claims.keys()}):
            raise InputError(
                f"{self.bucket.url}: this would bring back labels or splits of {listing(undone)} that were replaced. "
                "Update your label files and descriptor, and build again. If you do want those back, add --take-over."
            )

    def record_of(self, content: bytes) -> Object:
        if (found := object_of(content)) not in self.sound:
            self.sent[found] = content
        return found

    def files_of(self, clips: Sequence[Clip]) -> dict[Path, ShardFile | None]:
        """Of the arrays that are not there whole. One that is stays, even if its bytes differ from ours."""
        files: dict[Path, ShardFile | None] = {}
        for clip in clips:
            there = self.theirs.get(clip.name)
            arrays = there.arrays if there and there.source == clip.record["source"] else {}
            for array in clip.arrays:
                if array.folder.name not in arrays or not {*arrays[array.folder.name].values()} <= self.sound:
                    for name in array.record["files"]:
                        array.side_file(name)  # Raises if it is damaged.
                    files |= dict.fromkeys(array.folder / name for name in (*array.record["files"], RECORD))
                    files |= {shard.path: shard for shard in array.shards}
        return files

    def send(self, path: Path, shard: ShardFile | None) -> None:
        if self.ledger.known(path) in self.sound:
            return
        if shard:
            verify_shard(shard)
        self.ledger.note(path, found := object_of(content := read_bytes(path)))
        if found not in self.sound and self.sent.setdefault(found, path) is path:
            self.bucket.put(found, content)

    def video_of(self, clip: Clip, files: dict[Path, ShardFile | None], gives_labels: bool) -> Video:
        there, source = self.theirs.get(clip.name), clip.record["source"]
        arrays = dict(there.arrays) if there and there.source == source else {}
        for array in (array for array in clip.arrays if array.folder / RECORD in files):
            paths = (array.folder / name for name in (*array.sizes, RECORD))
            arrays[array.folder.name] = {
                path.name: tuple(self.ledger.files[self.ledger.key(path)][:2]) for path in paths
            }
        if there and not gives_labels:
            return there.model_copy(update={"arrays": arrays})
        probe = read_if_sound(self.cache.layout.video(clip.name) / PROBE)
        record, probed = self.record_of(as_bytes(clip.record)), probe and self.record_of(as_bytes(probe))
        return Video(
            source=source,
            labels=video_digest(clip.name, clip.record),
            record=record,
            probe=probed or None,
            arrays=arrays,
        )

    def require_arrival(self) -> None:
        for _ in range(TRIES):
            if not (lacking := list(self.sent.keys() - self.bucket.sound_objects()) if self.sent else []):
                return
            in_parallel("Sending", self.send_again, lacking, [size for _, size in lacking])
        raise CacheError(f"{self.bucket.url}: does not keep what it is sent, so nothing was published.")

    def send_again(self, found: Object) -> None:
        self.bucket.put(found, read_bytes(origin) if isinstance(origin := self.sent[found], Path) else origin)

    def recipes(self) -> dict[str, dict]:
        """A name that means other maps there gets a longer one."""
        recipes, recipe, name = dict(self.earlier.recipes if self.earlier else {}), self.cache.recipe, self.cache.motion
        if recipes.get(name, recipe)["key"] != recipe["key"]:
            say(f"'{name}' means other maps there. These are called '{name}-{recipe['key'][:6]}'.")
            name = f"{name}-{recipe['key'][:6]}"
        return recipes | {name: recipe}

    def manifest(self, chosen: set[str], take_over: bool) -> Manifest:
        """Sends all that it lists. Labels move as a whole, so they also move for videos there that were not chosen."""
        cache, earlier, gives_labels = self.cache, self.earlier, self.gives_labels(take_over)
        if gives_labels:
            names = {name for name in cache if name in chosen or name in self.theirs}
        else:
            names = {n for n in chosen if n in self.theirs and self.theirs[n].source == cache.record(n)["source"]}
        files = self.files_of(clips := [cache.complete_clip(name) for name in sorted(names)])
        sizes = [path.stat().st_size for path in files]
        in_parallel("Publishing", lambda path: self.send(path, files[path]), list(files), sizes)
        videos = self.theirs | {clip.name: self.video_of(clip, files, gives_labels) for clip in clips}
        records = [found for found, origin in self.sent.items() if isinstance(origin, bytes)]
        in_parallel("Publishing labels", self.send_again, records, [size for _, size in records])
        self.require_arrival()

        dataset = earlier.dataset if earlier and not gives_labels else self.dataset
        is_a_copy = "staged_from" in cache.dataset  # Its `dropped` are only hidden.
        videos = {name: videos[name] for name in sorted(videos) if is_a_copy or name not in dataset.get("dropped", ())}
        dataset = dataset | {"videos": list(videos)}
        is_as_before = earlier and labels_of(earlier.dataset, earlier.videos) == labels_of(dataset, videos)
        replaced = self.their_claims.keys() - claims_in(videos, dataset).keys()
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            store=cache.layout.store,
            lossless=cache.layout.lossless,
            labels=earlier.labels if earlier and is_as_before else secrets.token_hex(8),
            dataset=dataset,
            recipes=self.recipes(),
            replaced=sorted({*(earlier.replaced if earlier else ()), *replaced}),
            videos=videos,
        )
        if gives_labels:  # Before the commit, which a kill may follow at once.
            self.ledger.agree(manifest.labels, self.own)
        return manifest


def claims_in(videos: dict[str, Video], dataset: dict) -> dict[str, str]:
    return claims_of({name: video.labels for name, video in videos.items()}, dataset)


def only(state: State, videos: set[str]) -> State:
    return state._replace(videos={name: record for name, record in state.videos.items() if name in videos})


def labels_of(dataset: dict, videos: dict[str, Video]) -> list[object]:
    return [dataset.get(key) for key in ("classes", "splits", "subsets")] + [
        {n: one.labels for n, one in videos.items()}
    ]


def publish(cache: Cache, url: str, splits: Sequence[str] = (), take_over: bool = False) -> list[Object]:
    """Adds the frames and one set of maps to what is there. Returns the objects that had to be sent."""
    bucket, ledger, sent = Bucket(url), Ledger(cache.layout), list[Object]()
    for _ in range(RACES):
        publication = Publication(cache, bucket, ledger)
        try:
            manifest = publication.manifest(chosen_videos(cache.splits, cache, splits, cache.path), take_over)
        finally:
            ledger.save()
        sent += publication.sent
        if manifest == publication.earlier or bucket.commit(publication.number + 1, manifest):
            for motion, recipe in manifest.recipes.items():
                if lacking := [name for name, one in manifest.videos.items() if not one.folders_for(recipe["key"])]:
                    say(f"WARNING: the published '{motion}' maps lack {listing(lacking)}. Build and publish those too.")
            return sent
    raise CacheError(f"{bucket.url}: others kept publishing meanwhile. Try again.")
