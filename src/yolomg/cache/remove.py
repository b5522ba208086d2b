"""Deletes a motion recipe, or what dead builds and replaced videos have left behind."""

import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from yolomg.cache.layout import (
    FRAMES,
    RECORD,
    VIDEO,
    Layout,
    is_superseded,
    motion_array,
    names_in,
    parse_array_folder,
    strides_in,
)
from yolomg.cache.records import read_if_sound
from yolomg.core.errors import InputError, suggestion
from yolomg.core.files import TEMPORARY

DEAD_AFTER_SECONDS = 3600
"""A live build renames each file within seconds. Without locks, age is all that tells it from a dead one."""
SOURCE = re.compile(r"[0-9a-f]{16}")
ARRAY = re.compile(r"(frames|motion-[0-9a-f]{12})(\.every\d+)?")


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def delete(paths: list[Path]) -> int:
    """Returns the bytes freed. An array loses its record first, so that none is ever half there and readable."""
    freed = sum(map(size_of, paths))
    for path in paths:
        if path.is_dir():
            (path / RECORD).unlink(missing_ok=True)
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    return freed


def children(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Only what a build would have named: a user's own files are never touched."""
    return [folder / name for name in names_in(folder) if pattern.fullmatch(name)]


def recipe_files(layout: Layout, name: str) -> list[Path]:
    """The recipe's record and maps. Maps that another name shares stay."""
    recipes = layout.recipes()
    if name not in recipes:
        raise InputError(f"{layout.root} has no '{name}' maps. {suggestion(name, recipes)}")
    key = recipes.pop(name)["key"]
    shared = any(recipe["key"] == key for recipe in recipes.values())
    sources = [source for video in layout.video_folders() for source in children(layout.video(video), SOURCE)]
    arrays = [array for source in sources for array in children(source, ARRAY)]
    return [
        layout.recipe(name),
        *(a for a in arrays if not shared and parse_array_folder(a.name)[0] == motion_array(key)),
    ]


def unreachable(layout: Layout) -> Iterator[Path]:
    """Old versions of videos, maps that no recipe names, and arrays that a finer stride has replaced."""
    named = {FRAMES, *(motion_array(recipe["key"]) for recipe in layout.recipes().values())}
    for video in layout.video_folders():
        record = read_if_sound(layout.video(video) / VIDEO)
        for source in children(layout.video(video), SOURCE) if record else []:
            if record and source.name != record["source"]:
                yield source
                continue
            for folder in children(source, ARRAY):
                array, stride = parse_array_folder(folder.name)
                if array not in named or is_superseded(stride, strides_in(source, array)):
                    yield folder


def leftovers(layout: Layout) -> list[Path]:
    """Finished shards of an unfinished build are not leftovers: the next build goes on from them."""
    folders, limit = list(unreachable(layout)), time.time() - DEAD_AFTER_SECONDS
    temporaries = [path for path in layout.root.rglob(TEMPORARY) if not set(path.parents).intersection(folders)]
    return [path for path in folders + temporaries if all(p.stat().st_mtime < limit for p in (path, *path.rglob("*")))]
