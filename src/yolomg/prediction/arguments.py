"""What the arguments of `yolomg predict` stand for."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.datasets.dataset import bare_videos
from yolomg.inference.weights import is_pretrained
from yolomg.video.discover import VIDEO_SUFFIXES, names_for, video_name
from yolomg.video.live.feeds import Feed, source_of

WEIGHTS_SUFFIXES = {".pt", ".pth", ".ckpt", ".onnx"}


def names_weights(path: Path) -> bool:
    """A name that is neither there nor a video's counts, so that a misspelt run never falls back on `pretrained`."""
    if is_pretrained(weights_file(path)) or path.suffix.lower() in WEIGHTS_SUFFIXES:
        return True
    if path.is_dir():
        return (path / "weights").is_dir()
    return path.suffix.lower() not in VIDEO_SUFFIXES and (not path.exists() or zipfile.is_zipfile(path))


def weights_and_videos(arguments: Sequence[str]) -> tuple[Path, Mapping[str, Path | Feed]]:
    first, *rest = map(source_of, arguments)
    if isinstance(first, Feed) or not names_weights(first):
        return weights_file(Path(PRETRAINED.stem)), videos_or_feed([first, *rest])
    if not rest:
        exists = first.exists() or is_pretrained(weights_file(first))
        raise InputError(f"Name a video after the weights, {first}." if exists else f"{first}: no such file or folder.")
    return weights_file(first), videos_or_feed(rest)


def videos_or_feed(sources: Sequence[Path | Feed]) -> Mapping[str, Path | Feed]:
    feeds = [source for source in sources if isinstance(source, Feed)]
    if not feeds:
        return named_videos([source for source in sources if isinstance(source, Path)])
    if len(sources) > 1:
        raise InputError(
            f"{feeds[0]}: a pipe, a camera or a URL may never end, so it must be the only video, after any weights. "
            "Run one command for each."
        )
    return {feeds[0].name: feeds[0]}


def named_videos(paths: Sequence[Path]) -> dict[str, Path]:
    """A folder of videos stands for those in it, and a video that is given twice counts once."""
    distinct: dict[Path, tuple[str, Path]] = {}
    for given in paths:
        if given.exists() and names_weights(given):
            raise InputError(f"{given}: weights come before the videos, as in `yolomg predict WEIGHTS VIDEO`.")
        for name, path in (bare_videos(given).find_videos() if given.is_dir() else {video_name(given): given}).items():
            distinct.setdefault(path.resolve(), (name, path))
    names, videos = map(list, zip(*distinct.values(), strict=True))
    if len(videos) > 1 and len({name.casefold() for name in names}) == 1:
        names = names_for(videos)
    owners: dict[str, Path] = {}
    for name, path in zip(names, videos, strict=True):
        if (twin := owners.setdefault(name.casefold(), path)) != path:
            raise InputError(f"{twin} and {path} have the same name. Rename one, or predict them separately.")
    return dict(zip(names, videos, strict=True))
