"""Resolves the DATASET argument: a built-in name, a descriptor file, or bare videos."""

import glob
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from yolomg.core.errors import InputError, suggestion
from yolomg.core.settings import builtin_names, find_yaml
from yolomg.core.urls import refuse_url
from yolomg.datasets.descriptor import Descriptor, read_descriptor
from yolomg.datasets.formats import FORMATS
from yolomg.datasets.labels.files import LabelIndex
from yolomg.datasets.splits import check_groups
from yolomg.datasets.video_patterns import PATH, cards_of, named_videos
from yolomg.video.card import read_card
from yolomg.video.discover import is_video, video_name


@dataclass(frozen=True)
class Dataset:
    descriptor: Descriptor
    origin: Path
    """The descriptor's file, or the bare video or folder."""
    data: Path

    @property
    def name(self) -> str:
        return self.descriptor.name

    def with_splits_from_folders(self) -> "Dataset":
        """A video that `splits` lists stays there. Of several folders above a video, the nearest counts."""
        descriptor = self.descriptor
        split_of = {name.casefold(): split for split, names in descriptor.split_folders.items() for name in names}
        splits = {split: list(videos) for split, videos in descriptor.splits.items()}
        listed = {descriptor.key(video) for videos in splits.values() for video in videos}
        for name, path in self._videos(()).items():
            below_data = path.parent.parts[len(self.data.parts) - 1 :]
            homes = [split_of[folder] for folder in map(str.casefold, below_data) if folder in split_of]
            if homes and descriptor.key(name) not in listed:
                splits.setdefault(homes[-1], []).append(name)
        return replace(self, descriptor=descriptor.model_copy(update={"splits": splits}))

    def label_index(self) -> LabelIndex:
        source = self.descriptor.labels
        assert source is not None
        return LabelIndex(self.data, source.path, FORMATS[source.format], self.descriptor.key)

    def _names_in_use(self, known: Collection[str]) -> set[str | None]:
        """The keys of the videos that a cache, the splits or the label files mention."""
        listed = [video for videos in self.descriptor.splits.values() for video in videos]
        keys: set[str | None] = set(map(self.descriptor.key, [*known, *listed]))
        if not self.descriptor.labels:
            return keys
        with self.label_index() as index:
            return keys | index.files.keys()

    def _videos(self, known: Collection[str]) -> dict[str, Path]:
        in_use = cache(partial(self._names_in_use, known))
        found: dict[str, tuple[str, Path]] = {}
        for pattern in self.descriptor.videos:
            files_so_far = {key for key, (_, path) in found.items() if path.is_file()}
            for name, path in named_videos(self.data, pattern, lambda name: self.descriptor.key(name) in in_use()):
                _, twin = found.setdefault(key := self.descriptor.key(name), (name, path))
                if twin != path and not (path.is_dir() and key in files_so_far):  # Its frames, extracted beside it.
                    raise InputError(f"{twin} and {path} would have the same name. Rename or move one.")
        return dict(found.values())

    def left_out(self) -> list[str]:
        """Lines that say what is no video in the folders that are taken whole."""
        cards = (card for pattern in self.descriptor.videos for card in cards_of(self.data, pattern))
        return [line for card in cards for line in card.notes()]

    def find_videos(self, known: Collection[str] = ()) -> dict[str, Path]:
        """The videos that are there, by name. Raises if there are none. `known` are names that a cache has given."""
        if found := self._videos(known):
            return found
        patterns = " or ".join(self.descriptor.videos)
        cause = f"no video matches {patterns}" if self.data.is_dir() else "no such folder"
        if patterns == PATH and self.data.is_dir():
            raise InputError("\n".join([f"{self.data}: holds no video.", *self.left_out()]))
        if ".zip/" in patterns.lower():
            cause += ". Labels can be read inside a zip, but videos and pictures must be unpacked"
        raise InputError(
            f"{self.data}: {cause}.\n{self.descriptor.download}\n".replace("\n\n", "\n")
            + "If the videos are elsewhere, run again with DATA=DIR (make) or --data DIR (yolomg)."
        )


def bare_videos(path: Path) -> Dataset:
    """A video, a folder of frames, or a tree of folders of either, with no labels."""
    path = Path(os.path.abspath(path))
    if path.is_dir() and (not is_video(path) or path not in read_card(path).videos.values()):
        return Dataset(Descriptor(name=video_name(path), videos=[PATH]), path, path)
    return Dataset(Descriptor(name=video_name(path), videos=[glob.escape(path.name)]), path, path.parent)


def load_dataset(dataset: str, data: Path | None = None) -> Dataset:
    refuse_url(dataset, "The dataset")
    refuse_url(str(data), "The data folder")
    path = Path(dataset)
    if (path / "dataset.yaml").is_file():
        return load_dataset(str(path / "dataset.yaml"), data)
    if dataset.lower() in builtin_names("datasets"):
        path = find_yaml(dataset, "datasets")
        default_data = Path(os.environ.get("YOLOMG_DATA") or "data") / path.stem
    elif not path.exists():
        raise InputError(
            f"{dataset}: no such file or folder, and no built-in dataset. "
            f"{suggestion(dataset, builtin_names('datasets'))}"
        )
    elif path.suffix.lower() in (".yaml", ".yml"):
        default_data = path.parent
    else:
        return bare_videos(path)
    descriptor = read_descriptor(path)
    for pattern in descriptor.videos:
        if not glob.glob(pattern.partition("/")[0], root_dir=data or default_data):
            refuse_url(pattern, f"{path}: an entry of `videos`")
    check_groups(descriptor, path)
    loaded = Dataset(descriptor, path, Path(os.path.abspath(data or default_data)))
    return loaded.with_splits_from_folders() if descriptor.split_folders else loaded
