"""What a published cache holds. Its files are stored under their digests, and one manifest lists them all."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from yolomg.cache.format.layout import FRAMES, is_superseded, motion_array, parse_array_folder

MANIFEST_VERSION = 1
Name = Annotated[str, StringConstraints(pattern=r"^[^./\\\x00][^/\x00]*$")]
"""Of one file or folder, so that no manifest can name a place outside the cache."""
VideoName = Annotated[str, StringConstraints(pattern=r"^[^.\x00][^\x00]*$")]
Object = tuple[Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")], int]
"""A file's MD5, which S3 gives as its ETag, and its size."""


class Video(BaseModel):
    source: Name
    labels: str = Field(description="A digest of them.")
    record: Object
    probe: Object | None
    arrays: dict[Name, dict[Name, Object]] = Field(description="By their folders, each with its files.")

    def folders_of(self, array: str) -> list[str]:
        """Without strides that a finer one holds."""
        parsed = {folder: parse_array_folder(folder) for folder in self.arrays}
        strides = {folder: stride for folder, (name, stride) in parsed.items() if name == array}
        return [folder for folder, stride in strides.items() if not is_superseded(stride, [*strides.values()])]

    def folders_for(self, key: str) -> list[str]:
        """Of its frames and these maps. There are none if it lacks the maps."""
        return (maps := self.folders_of(motion_array(key))) and [*self.folders_of(FRAMES), *maps]


class Manifest(BaseModel):
    manifest_version: int = MANIFEST_VERSION
    format_version: int
    store: Annotated[str, StringConstraints(pattern="^(zarr|hdf5)$")]
    lossless: bool
    labels: str = Field(description="A token that is new whenever the videos, labels or splits change.")
    replaced: list[str] = Field(description="The digests of the videos' earlier labels and splits.")
    dataset: dict[str, Any]
    recipes: dict[Name, dict[str, Any]]
    videos: dict[VideoName, Video]
