"""Puts a cache's files into a bucket's objects, and keeps track of which files are there and sound."""

from collections.abc import Iterable
from itertools import compress

from google_crc32c import value as crc32c

from yolomg.cache.transfer.batches import in_parallel, packs_of
from yolomg.cache.transfer.bucket import Bucket, Listed, md5_of
from yolomg.cache.transfer.manifest import File, Manifest, ObjectRange, PublishedVideo
from yolomg.cache.transfer.sources import Source
from yolomg.core.errors import CacheError


class Uploads:
    """The uploads of one publication. They are kept through a lost race, so that nothing is read or sent twice."""

    def __init__(self, source: Source, bucket: Bucket) -> None:
        self.source, self.bucket = source, bucket
        self.listing: dict[str, Listed] = {}
        self.sound: dict[str, Listed] = {}
        """How the store listed each object when it was known to be sound."""
        self.places: dict[str, ObjectRange] = {}
        """Where each file lies in a sound object, by the file's digest."""
        self.published: dict[str, ObjectRange] = {}
        """Where the newest manifest says that each file lies, whether or not it is still there."""
        self.files: dict[str, File] = {}
        """The digest and size of each file that has been read from the source, by its path."""
        self.pack_sizes: dict[str, int] = {}
        self.sent: dict[str, int] = {}
        """The size of each file that had to be sent, by its path."""

    def is_sound(self, name: str) -> bool:
        """Says whether an object is there and unspoilt. It is read back only if its listing cannot show that."""
        if not (listed := self.listing.get(name)):
            return False
        is_vouched_for = listed == self.sound.get(name) or listed.tag == name
        if is_vouched_for or md5_of(self.bucket.read(f"objects/{name}", 0, listed.size)) == name:
            self.sound[name] = listed
            return True
        return False

    def holds(self, file: File) -> bool:
        return file.digest in self.places

    def survey(self, manifest: Manifest | None) -> None:
        """Finds out which of the published files are still sound."""
        self.listing = self.bucket.listing("objects")
        if not manifest:
            return
        self.sound = manifest.objects | self.sound
        places = {file.digest: manifest.place(file) for video in manifest.videos.values() for file in video.files()}
        names = sorted({place.object for place in places.values()} & self.listing.keys())
        sizes = {name: self.listing[name].size for name in names}
        verdicts = in_parallel("Checking", lambda batch: self.is_sound(*batch), [[name] for name in names], sizes)
        sound = set(compress(names, verdicts))
        self.published = places
        self.places |= {md5: place for md5, place in places.items() if place.object in sound}

    def tables_for(self, videos: Iterable[PublishedVideo]) -> tuple[dict[str, ObjectRange], dict[str, Listed]]:
        """Returns the `places` and the `objects` of a manifest that lists these videos."""
        known = self.published | self.places
        places = {file.digest: known[file.digest] for video in videos for file in video.files()}
        return places, {name: self.sound[name] for name, _, _ in places.values() if name in self.sound}

    def send_pack(self, paths: list[str]) -> dict[str, ObjectRange]:
        """Sends, as one object, those of these files that the bucket lacks. Returns their places by their digests."""
        contents = self.source.read(paths)
        self.files |= {path: File(md5_of(content), len(content)) for path, content in contents.items()}
        new = {path: self.files[path] for path in paths if not self.holds(self.files[path])}
        if not (parts := {file.digest: contents[path] for path, file in new.items()}):
            return {}
        pack = b"".join(parts.values())
        name = md5_of(pack) if len(parts) > 1 else next(iter(parts))
        self.pack_sizes[name] = len(pack)
        if not self.is_sound(name):
            self.bucket.write(f"objects/{name}", pack, name)
            self.sent |= {path: file.size for path, file in new.items()}
        places, offset = {}, 0
        for md5, content in parts.items():
            places[md5], offset = ObjectRange(name, offset, crc32c(content)), offset + len(content)
        return places

    def send(self, *groups: Iterable[str]) -> None:
        """Sends the files that the bucket lacks. Each group has its own packs, so that it can be fetched alone."""
        wanted = [{path: self.source.files[path].size for path in group if path not in self.files} for group in groups]
        packs = [pack for sizes in wanted for pack in packs_of(sizes)]
        sizes = {path: size for group in wanted for path, size in group.items()}
        placed = in_parallel("Publishing", self.send_pack, packs, sizes)
        places = {md5: place for some in placed for md5, place in some.items()}
        self.listing = self.bucket.listing("objects") if places else self.listing
        for name in {place.object for place in places.values()}:
            if name not in self.listing or self.listing[name].size != self.pack_sizes[name]:
                raise CacheError(f"{self.bucket.url}: does not keep what it is sent, so nothing was published.")
            self.sound[name] = self.listing[name]
        self.places |= places
