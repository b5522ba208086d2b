"""Publishes a cache. The files go first and their manifest last, so a reader sees all of a change or none of it."""

import random
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from yolomg.cache.catalogue.digests import facts_of, labels_digest, video_digest
from yolomg.cache.catalogue.history import CacheState
from yolomg.cache.format.layout import PROBE, VIDEO, video_folder
from yolomg.cache.format.schema import FORMAT_VERSION, RecipeRecord
from yolomg.cache.reader import Cache
from yolomg.cache.transfer.bucket import Bucket, md5_of
from yolomg.cache.transfer.commits import claims_above, commit, latest, lineage
from yolomg.cache.transfer.ledger import Ledger, editing_ledger
from yolomg.cache.transfer.manifest import Manifest, PublishedVideo
from yolomg.cache.transfer.sources import BucketSource, FolderSource
from yolomg.cache.transfer.standing import (
    Standing,
    agree,
    brought_back,
    divergence_error,
    published_labels,
    standing_of,
)
from yolomg.cache.transfer.uploads import Uploads
from yolomg.core.console import say
from yolomg.core.errors import CacheError, InputError, listing

RACES = 20


class Publication:
    def __init__(self, cache: Cache, url: str, splits: Sequence[str], take_over: bool) -> None:
        self.cache, self.source, self.bucket, self.take_over = cache, FolderSource(cache), Bucket(url), take_over
        self.own = CacheState(cache.dataset.as_original(), {name: cache.record(name) for name in cache})
        self.chosen = set(self.source.choose(splits))
        self.bases = Ledger(cache.layout).bases_of(cache.dataset)
        self.uploads = Uploads(self.source, self.bucket)

    def standing(self, earlier: Manifest, tokens: list[str]) -> Standing:
        """Returns how the cache stands to the published labels, and raises if publishing it would lose any."""
        source, url = self.source, self.bucket.url
        kind = self.cache.name, source.store, source.lossless
        if (earlier.dataset.name, earlier.store, earlier.lossless) != kind:
            raise InputError(f"{url}: holds another cache, of '{earlier.dataset.name}'. Name another URL.")
        if self.take_over:
            return Standing.AHEAD
        if not (standing := standing_of(self.own, self.chosen, self.bases, earlier, tokens)):
            raise divergence_error(self.own, BucketSource(self.bucket, earlier, next(iter(earlier.recipes))))
        labels = {name: video_digest(name, record) for name, record in self.own.videos.items()}
        if standing is Standing.AHEAD and (undone := brought_back(earlier, self.own.dataset, labels)):
            raise InputError(
                f"{url}: this would bring back labels or splits of {listing(sorted(undone))} that were replaced. "
                "Update your label files and descriptor, and build again. If you do want those back, add --take-over."
            )
        return standing

    def arrays_to_send(self, name: str, there: PublishedVideo | None) -> dict[str, list[str]]:
        """Lists the files of each array that is not published whole. One that is stays, even with other bytes."""
        whole = {
            folder
            for folder, files in (there.arrays if there else {}).items()
            if all(map(self.uploads.holds, files.values()))
        }
        arrays = (array for array in self.cache.complete_clip(name).arrays if array.folder.name not in whole)
        return {array.folder.name: self.source.files_of_array(array) for array in arrays}

    def send_videos(self, theirs: dict[str, PublishedVideo], standing: Standing) -> dict[str, PublishedVideo]:
        """Sends what the bucket lacks, and returns the entries of the videos that this changes or adds."""
        uploads, records = self.uploads, self.own.videos
        alike = {name: theirs[name] for name in theirs.keys() & records if theirs[name].source == records[name].source}
        if standing is Standing.AHEAD:  # Labels move as a whole, so they also move for videos that were not chosen.
            unchosen = (theirs.keys() & records) - self.chosen
            changed = {name for name in unchosen if md5_of(records[name].to_bytes()) != theirs[name].record.digest}
            names = labelled = self.chosen | changed
        elif standing is Standing.LEVEL:
            names = self.chosen
            labelled = {
                name for name in names if name not in theirs or not all(map(uploads.holds, theirs[name].records()))
            }
        else:
            names, labelled = self.chosen & alike.keys(), set()
        arrays = {name: self.arrays_to_send(name, alike.get(name)) for name in sorted(names)}
        data = [path for folders in arrays.values() for paths in folders.values() for path in paths]
        probes = [path for name in sorted(labelled) for path in self.source.probe_of(name)]
        uploads.send([*data, *probes], map(self.source.record_of, sorted(labelled)))

        def entry(name: str) -> PublishedVideo:
            sent = {
                folder: {path.rpartition("/")[2]: uploads.files[path] for path in paths}
                for folder, paths in arrays[name].items()
            }
            stored = (alike[name].arrays if name in alike else {}) | sent
            if name not in labelled:
                return theirs[name].model_copy(update={"arrays": stored})
            return PublishedVideo(
                source=records[name].source,
                labels=video_digest(name, records[name]),
                record=uploads.files[f"{video_folder(name)}/{VIDEO}"],
                probe=uploads.files.get(f"{video_folder(name)}/{PROBE}"),
                arrays=stored,
            )

        return {name: entry(name) for name in names}

    def recipes(self, theirs: dict[str, RecipeRecord]) -> dict[str, RecipeRecord]:
        """Returns the published recipes with this cache's, which gets a longer name if its own means other maps."""
        name, recipe = self.cache.motion, self.cache.recipe
        if theirs.get(name, recipe).key != recipe.key:
            say(f"'{name}' means other maps there. These are called '{name}-{recipe.key[:6]}'.")
            name = f"{name}-{recipe.key[:6]}"
        return theirs | {name: recipe}

    def on_top_of(self, earlier: Manifest | None) -> tuple[Manifest, Standing]:
        """Sends the files, and returns the manifest that should follow `earlier`."""
        uploads, tokens = self.uploads, lineage(self.bucket, earlier) if earlier else []
        standing = self.standing(earlier, tokens) if earlier else Standing.AHEAD
        uploads.survey(earlier)
        theirs = earlier.videos if earlier else {}
        videos = theirs | self.send_videos(theirs, standing)
        dataset = earlier.dataset if earlier and standing is not Standing.AHEAD else self.own.dataset
        dropped = earlier.dropped() - videos.keys() if earlier else set()
        dropped.update(self.own.dataset.dropped if standing is Standing.AHEAD else ())
        videos = {name: videos[name] for name in sorted(videos.keys() - dropped)}
        labels = {name: video.labels for name, video in videos.items()}
        if not (earlier and agree(earlier.dataset, dataset) and published_labels(earlier) == labels):
            tokens = [secrets.token_hex(8), *tokens]
        replaced = {*earlier.replaced, *facts_of(earlier.dataset, published_labels(earlier))} if earlier else set()
        places, objects = uploads.tables_for(videos.values())
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            store=self.source.store,
            lossless=self.source.lossless,
            labels=tokens[0],
            earlier_labels=tokens[1:],
            replaced=sorted(replaced - facts_of(dataset, labels).keys()),
            dataset=dataset.replace(videos=list(videos), dropped=sorted(dropped)),
            recipes=self.recipes(earlier.recipes if earlier else {}),
            videos=videos,
            places=places,
            objects=objects,
        )
        return manifest, standing

    def remember(self, token: str) -> None:
        """Notes that the cache has built on the labels with this token. If those are never published, it is unused."""
        base = token, labels_digest(*self.own)
        self.bases.add(base)
        with suppress(OSError), editing_ledger(self.cache.layout) as ledger:  # The cache may be read-only.
            ledger.bases.add(base)


def publish(cache: Cache, url: str, splits: Sequence[str] = (), take_over: bool = False) -> list[int]:
    """Adds the frames and one set of maps to what is at `url`. Returns the sizes of the files that it had to send."""
    publication = Publication(cache, url, splits, take_over)
    bucket = publication.bucket
    for race in range(RACES):
        number, earlier = latest(bucket)
        manifest, standing = publication.on_top_of(earlier)
        if standing is not Standing.BEHIND:  # Before the commit, which a kill may follow at once.
            publication.remember(manifest.labels)
        if (manifest == earlier and not claims_above(bucket, number)) or commit(bucket, number, manifest):
            break
        time.sleep(random.Random().uniform(0, min(0.05 * 2**race, 5)))  # Or else rivals would keep outbidding.
    else:
        raise CacheError(f"{bucket.url}: others kept publishing meanwhile. Try again.")
    if standing is Standing.BEHIND:
        say(f"{bucket.url} has newer labels than this cache, and they stay. Stage it into a new folder to get them.")
    for motion, recipe in manifest.recipes.items():
        if lacking := [name for name, video in manifest.videos.items() if not video.folders_for(recipe.key)]:
            say(f"WARNING: the published '{motion}' maps lack {listing(lacking)}. Build and publish those too.")
    return list(publication.uploads.sent.values())
