"""What the arguments of `yolomg predict` stand for."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, weights_file
from yolomg.datasets.dataset import bare_videos
from yolomg.inference.stream import scaled
from yolomg.inference.weights import is_pretrained
from yolomg.video.discover import VIDEO_SUFFIXES, names_for, video_name
from yolomg.video.source import fingerprint, play

WEIGHTS_SUFFIXES = {".pt", ".pth", ".ckpt", ".onnx"}


def names_weights(path: Path) -> bool:
    """A name that is neither there nor a video's counts, so that a misspelt run never falls back on `pretrained`."""
    if is_pretrained(weights_file(path)) or path.suffix.lower() in WEIGHTS_SUFFIXES:
        return True
    if path.is_dir():
        return (path / "weights").is_dir()
    return path.suffix.lower() not in VIDEO_SUFFIXES and (not path.exists() or zipfile.is_zipfile(path))


def weights_and_videos(arguments: Sequence[Path]) -> tuple[Path, dict[str, Path]]:
    first, *rest = arguments
    if not names_weights(first):
        return weights_file(Path(PRETRAINED.stem)), named_videos(arguments)
    if not rest:
        exists = first.exists() or is_pretrained(weights_file(first))
        raise InputError(f"Name a video after the weights, {first}." if exists else f"{first}: no such file or folder.")
    return weights_file(first), named_videos(rest)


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


def identities_of(video: Path) -> list[str]:
    """What a cache would know it by: its bytes, and its coded pictures, which a remuxed copy shares."""
    identities = [fingerprint(video)]
    if video.is_file():
        from yolomg.preprocess.footage import footage_of  # Folders of frames need no PyAV.

        with suppress(InputError):
            identities.append(footage_of(video))
    return identities


def why_unreadable(video: Path, scale: float) -> str | None:
    try:
        first = next(play(video), None)
        if first is None:
            return f"{video}: has no frames."
        scaled(first, scale)
    except InputError as error:
        return str(error)
    return None
