"""Other ways to read a clip. Each stands in for the reader under the same sampler, so all deliver the same crops."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np
import webdataset
import zarr

import yolomg
from yolomg.cache.format.tiles import decode_tile

Source = Iterator[tuple[yolomg.Clip, int]]
"""A source yields without end a clip and the number of a frame to draw a sample from."""


def only_clip(cache: Path) -> yolomg.Clip:
    return next(iter(yolomg.open_cache(cache).values()))


def shuffled(clip: yolomg.Clip) -> Source:
    return ((clip, frame) for frame in itertools.cycle(np.random.default_rng(0).permutation(len(clip)).tolist()))


def ours(cache: Path) -> Source:
    return shuffled(only_clip(cache))


def zarr_python(cache: Path) -> Source:
    clip = only_clip(cache)
    for stored in (clip.frames, clip.maps):
        array = zarr.open_array(stored.folder, mode="r")
        stored.read = lambda frame, r, array=array: array[frame, r[1] : r[3], r[0] : r[2]]
    return shuffled(clip)


def with_h5py(cache: Path) -> Source:
    """Reads an HDF5 cache with h5py, keeping its files open and their indexes in memory. Our code decodes the tiles."""
    clip = only_clip(cache)
    for stored in (clip.frames, clip.maps):
        files = [h5py.File(shard.path) for shard in stored.shards]
        shards = [(file["index"][:], file["tiles"]) for file in files]

        def read(frame, region, tiling=stored.tiling, shards=shards):
            (x1, y1, x2, y2), side, (index, tiles) = region, tiling.tile, shards[frame // tiling.shard_rows]
            entries = index[
                frame % tiling.shard_rows, y1 // side : (y2 - 1) // side + 1, x1 // side : (x2 - 1) // side + 1
            ]
            rows = [[decode_tile(tiles[at : at + n].tobytes(), tiling) for at, n in row] for row in entries.tolist()]
            return np.vstack([np.hstack(row) for row in rows])[y1 % side :, x1 % side :][: y2 - y1, : x2 - x1]

        stored.read = read
    return shuffled(clip)


def write_jpegs(cache: Path, folder: Path) -> None:
    """Writes whole frames and full-size maps as JPEG, as the authors keep them, both as loose files and in a tar."""
    clip = only_clip(cache)
    folder.mkdir()
    with webdataset.TarWriter(str(folder / "all.tar")) as tar:
        for i in range(len(clip)):
            pictures = {"frame.jpg": clip.frame(i)[..., ::-1], "map.jpg": clip.motion(i)}
            encoded = {name: cv2.imencode(".jpg", picture)[1].tobytes() for name, picture in pictures.items()}
            tar.write({"__key__": str(i), **encoded})
            for name, content in encoded.items():
                (folder / f"{i}.{name}").write_bytes(content)


def holding(clip: yolomg.Clip, frame: bytes, motion: bytes) -> yolomg.Clip:
    rgb = cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR_RGB)
    gray = cv2.imdecode(np.frombuffer(motion, np.uint8), cv2.IMREAD_GRAYSCALE)
    clip.frame, clip.motion = (lambda _, r, image=image: image[r[1] : r[3], r[0] : r[2]] for image in (rgb, gray))
    return clip


def jpeg_folders(cache: Path, folder: Path) -> Source:
    for clip, i in ours(cache):
        yield holding(clip, *((folder / f"{i}.{name}.jpg").read_bytes() for name in ("frame", "map"))), i


def web_dataset(cache: Path, folder: Path) -> Source:
    """Streams the tar in order with WebDataset, and shuffles the frames in a buffer while they are still encoded."""
    clip = only_clip(cache)
    for sample in webdataset.WebDataset(str(folder / "all.tar"), shardshuffle=False).shuffle(32, seed=0).repeat():
        yield holding(clip, sample["frame.jpg"], sample["map.jpg"]), int(sample["__key__"])
