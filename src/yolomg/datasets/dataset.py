"""Resolves the DATASET argument: a built-in name, a descriptor file, or bare videos."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from yolomg.core.errors import InputError, suggestion
from yolomg.core.settings import builtin_names, find_yaml
from yolomg.datasets.descriptor import Descriptor, read_descriptor
from yolomg.datasets.splits import check_groups
from yolomg.video.discover import is_video, matches, video_name


@dataclass(frozen=True)
class Dataset:
    descriptor: Descriptor
    origin: Path
    """The descriptor's file, or the bare video or folder."""
    data: Path

    @property
    def name(self) -> str:
        return self.descriptor.name

    def find_videos(self) -> dict[str, Path]:
        """The videos that are there, by name. Raises if there are none."""
        found: dict[str, Path] = {}
        for pattern in self.descriptor.videos:
            for path in (self.data / match for match in matches(self.data, pattern)):
                # A wildcard suffix also matches subtitles and notes; a spelt-out one is taken at its word.
                if is_video(path) or (path.is_file() and not pattern.endswith("*")):
                    twin = found.setdefault(self.descriptor.key(video_name(path)), path)
                    if twin != path:
                        raise InputError(f"{twin} and {path} would have the same name. Rename or move one.")
        if not found:
            cause = (
                f"no video matches {' or '.join(self.descriptor.videos)}" if self.data.is_dir() else "no such folder"
            )
            raise InputError(
                f"{self.data}: {cause}.\n{self.descriptor.download}\n".replace("\n\n", "\n")
                + "If the videos are elsewhere, run again with DATA=DIR (make) or --data DIR (yolomg)."
            )
        return {video_name(path): path for path in found.values()}


def bare_videos(path: Path) -> Dataset:
    """A video, a folder of frames, or a folder of either, with no labels."""
    path = Path(os.path.abspath(path))
    if path.is_dir() and (not is_video(path) or any(p.is_file() and is_video(p) for p in path.glob("[!.]*"))):
        return Dataset(Descriptor(name=video_name(path), videos=["*"]), path, path)
    return Dataset(Descriptor(name=video_name(path), videos=[glob.escape(path.name)]), path, path.parent)


def load_dataset(dataset: str, data: Path | None = None) -> Dataset:
    path = Path(dataset)
    if dataset.lower() in builtin_names("datasets"):
        path = find_yaml(dataset, "datasets")
        default_data = Path(os.environ.get("YOLOMG_DATA") or "data") / path.stem
    elif not path.exists():
        raise InputError(
            f"{dataset}: no such file or folder, and no built-in dataset. "
            f"{suggestion(dataset, builtin_names('datasets'))}"
        )
    elif (path / "dataset.yaml").is_file():
        return load_dataset(str(path / "dataset.yaml"), data)
    elif path.suffix.lower() in (".yaml", ".yml"):
        default_data = path.parent
    else:
        return bare_videos(path)
    descriptor = read_descriptor(path)
    check_groups(descriptor, path)
    return Dataset(descriptor, path, Path(os.path.abspath(data or default_data)))
