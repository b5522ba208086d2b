"""A manifest lists all that one publication of a cache holds, and where in the bucket each file lies."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from google_crc32c import value as crc32c
from pydantic import BaseModel, Field, NonNegativeInt, StringConstraints

from yolomg.cache.format.layout import FRAMES, covering, motion_array, parse_array_folder
from yolomg.cache.format.schema import DatasetRecord, RecipeRecord, Store
from yolomg.cache.transfer.bucket import Listed, md5_of

MANIFEST_VERSION = 2
Name = Annotated[str, StringConstraints(pattern=r"^[^./\\\x00][^/\x00]*$")]
"""The name of one file or folder, so that no manifest can name a place outside the cache."""
VideoName = Annotated[str, StringConstraints(pattern=r"^[^.\x00][^\x00]*$")]
Md5 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


class File(NamedTuple):
    digest: Md5
    size: NonNegativeInt


class ObjectRange(NamedTuple):
    object: Md5
    offset: NonNegativeInt
    crc32c: int | None
    """The file's CRC-32C, which is much quicker to check than its MD5. Version 1 has none."""


class PublishedVideo(BaseModel):
    source: Name
    labels: str = Field(description="A digest of the video's labels.")
    record: File
    probe: File | None
    arrays: dict[Name, dict[Name, File]] = Field(description="The files of each array, by the name of its folder.")

    def folders_of(self, array: str) -> list[str]:
        """Returns the folders of an array, without those of a stride that a finer one holds."""
        parsed = {folder: parse_array_folder(folder) for folder in self.arrays}
        strides = {folder: stride for folder, (name, stride) in parsed.items() if name == array}
        return [folder for folder, stride in strides.items() if stride in covering(strides.values())]

    def folders_for(self, key: str) -> list[str]:
        """Returns the folders of the frames and of the maps with this key, or none if those maps are missing."""
        return (maps := self.folders_of(motion_array(key))) and [*self.folders_of(FRAMES), *maps]

    def records(self) -> Iterator[File]:
        """Yields the files that describe the video and belong to no array."""
        yield from filter(None, (self.record, self.probe))

    def files(self) -> Iterator[File]:
        yield from self.records()
        for array in self.arrays.values():
            yield from array.values()


class Manifest(BaseModel):
    manifest_version: int = MANIFEST_VERSION
    format_version: int
    store: Store
    lossless: bool
    labels: str = Field(description="A random token, which is new whenever the videos, labels or splits change.")
    earlier_labels: list[str] = Field([], description="The tokens that came before that one, newest first.")
    replaced: list[str] = Field(description="The digests of the videos' earlier labels and splits.")
    dataset: DatasetRecord
    recipes: dict[Name, RecipeRecord]
    videos: dict[VideoName, PublishedVideo]
    places: dict[Md5, ObjectRange] = Field({}, description="Where each file lies, by its digest.")
    objects: dict[Md5, Listed] = Field({}, description="How the store listed each object when it was known sound.")

    def dropped(self) -> set[str]:
        """Returns the videos that were taken out. Version 1 may also list as dropped some that it still holds."""
        return set(self.dataset.dropped) - self.videos.keys()

    def place(self, file: File) -> ObjectRange:
        """Returns where a file lies. In version 1, each is an object of its own."""
        return self.places.get(file.digest) or ObjectRange(file.digest, 0, None)

    def matches(self, file: File, content: bytes) -> bool:
        """Says whether `content` has the file's size and checksum."""
        checksum = self.place(file).crc32c
        is_sound = md5_of(content) == file.digest if checksum is None else crc32c(content) == checksum
        return is_sound and len(content) == file.size
