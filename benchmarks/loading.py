"""How fast samples come out of a cache, and how much of the network's speed training keeps."""

import os
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import authors
import footage
import numpy as np
import peers
from measuring import (
    Figures,
    beside_the_authors,
    command,
    compare,
    forget,
    in_turn,
    markdown,
    on_one_core,
    seconds,
    seconds_apart,
    spread,
)

import yolomg
from yolomg.model.device import pick_device
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.sampler import TrainingSource
from yolomg.training.batches import Batches, load
from yolomg.training.config import TrainConfig, load_train_config
from yolomg.training.data import open_training_data
from yolomg.training.defaults import resolve
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.trainer import Trainer

SAMPLES = footage.FRAMES


def stores(video: Path, scratch: Path) -> tuple[Path, Path, Path]:
    """Returns a zarr cache, an HDF5 cache and a folder of JPEGs of the video, with a made-up box in every frame."""
    paths = scratch / "loading-zarr", scratch / "loading-hdf5", scratch / "loading-jpeg"
    if not paths[0].exists():
        rows = (f"{i} 1 {40 + i} {40 + i} 20 14 drone\n" for i in range(footage.FRAMES))
        video.with_suffix(".txt").write_text("".join(rows))
        video.with_name("dataset.yaml").write_text(footage.DESCRIPTOR)
        for path, store in zip(paths, ("zarr", "hdf5"), strict=False):
            command("motionmaps", video.parent, "--cache", path, "--format", store)
        peers.write_jpegs(paths[0], paths[2])
    return paths


def sources_of(cache: Path) -> list[TrainingSource]:
    return [TrainingSource([peers.only_clip(cache)], MotionRecipe())]


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def crops(video: Path, scratch: Path, rounds: int) -> Figures:
    zarr, hdf5, jpeg = stores(video, scratch)
    sampler = CropSampler(sources_of(zarr), TrainConfig(), 256)
    sources = {
        "yolomg, zarr": (peers.ours(zarr), zarr),
        "yolomg, HDF5": (peers.ours(hdf5), hdf5),
        "h5py": (peers.with_h5py(hdf5), hdf5),
        "zarr-python": (peers.zarr_python(zarr), zarr),
        "JPEG folders": (peers.jpeg_folders(zarr, jpeg), jpeg),
        "WebDataset": (peers.web_dataset(zarr, jpeg), jpeg),
    }

    def draw(source: peers.Source) -> None:
        clip, frame = next(source)
        sampler.clips = [clip]
        sampler.draw(frame, False, np.random.default_rng(frame))

    def warm(source: peers.Source, _: Path) -> float:
        return SAMPLES / seconds(lambda: [draw(source) for _ in range(SAMPLES)])

    def cold(source: peers.Source, folder: Path) -> float:
        times = [forget(folder) or seconds(lambda: draw(source), time.perf_counter) for _ in range(SAMPLES // 4)]
        return len(times) / sum(times)

    def kilobytes(source: peers.Source, folder: Path) -> float:
        before = bytes_read()
        warm(source, folder)
        return (bytes_read() - before) / SAMPLES / 1000

    def each(measure) -> dict:
        return {name: lambda entry=entry: measure(*entry) for name, entry in sources.items()}

    rates = in_turn("Augmented 256 px pairs a CPU second", each(warm), rounds)
    columns = {"Page cache warm": {name: np.median(some) for name, some in rates.items()}}
    if hasattr(os, "posix_fadvise"):
        os.sync()
        columns["Cold"] = compare("Pairs a second, page cache emptied before each", each(cold), rounds)
        columns["kB read a pair"] = compare("kB read a pair", each(kilobytes), 1)
    rows = ([name, *(f"{column[name]:.0f}" for column in columns.values())] for name in sources)
    return Figures({}, rates, markdown(["Augmented 256 px pairs a second on one core", *columns], rows))


def neighbours(video: Path, scratch: Path, rounds: int) -> Figures:
    sources, rows = sources_of(stores(video, scratch)[0]), {}

    def rate(config: TrainConfig, offsets: tuple[int, ...]) -> float:
        sampler = CropSampler(sources, config, config.crop, offsets)
        return SAMPLES / seconds(lambda: [sampler[i].frame.shape for i in range(SAMPLES)])

    for kind, settings in {
        "256 px": {"crop": 256},
        "64 px": {"crop": 64},
        "planted 128 px": {"crop": 128, "plant": 0.9},
    }.items():
        config = TrainConfig(**settings)
        rate(config, ())
        contenders = {"plain": partial(rate, config, ()), "two neighbours": partial(rate, config, (-2, 2))}
        rates = in_turn(f"Crops a CPU second, {kind}", contenders, rounds)
        shares = np.divide(rates["two neighbours"], rates["plain"])
        rows[f"Crops with two neighbours against plain ones, {kind}"] = spread(shares, ".0%")
    return Figures(rows)


def mosaics(video: Path, scratch: Path, rounds: int) -> Figures:
    zarr, _, jpeg = stores(video, scratch)
    sampler = MosaicSampler(sources_of(zarr), load_train_config("paper-1280", {}), 1280)
    pairs = [(jpeg / f"{i}.frame.jpg", jpeg / f"{i}.map.jpg") for i in range(SAMPLES)]
    contenders = {
        "authors": lambda: seconds_apart(authors.mosaics, pairs, 1280, 10) * 100,
        "yolomg": lambda: seconds(lambda: [sampler[i].frame.shape for i in range(50)]) * 20,
    }
    ms = in_turn("CPU ms a mosaic at 1280", contenders, rounds)
    return Figures({"A mosaic at 1280, CPU ms": beside_the_authors(ms)}, ms)


def training(video: Path, scratch: Path, rounds: int, steps: int = 20) -> Figures:
    """Compares training from the cache with the same steps on batches that are already on the device.

    Both use this machine's default settings.
    """
    device, data = pick_device(), open_training_data(stores(video, scratch)[:1], TrainConfig())
    config = resolve(TrainConfig(), data, device)
    trainer = Trainer(fresh_network(config, data), config, device)
    stream = load(Batches(make_sampler(config, data), trainer.network.head), 0, config.workers, device)
    ready = [next(stream) for _ in range(steps)]

    def rate(batches) -> float:
        taken = seconds(
            lambda: sum(trainer.step([next(batches)], 0.5) for _ in range(steps)).tolist(), time.perf_counter
        )
        return steps * config.batch / taken

    rate(iter(ready))
    contenders = {"from the cache": lambda: rate(stream), "from memory": lambda: rate(iter(ready))}
    rates = in_turn(f"{config.crop} px crops learnt a second on {device}", contenders, rounds)
    shares = np.divide(rates["from the cache"], rates["from memory"])
    return Figures({"Training, against the same steps on batches in memory": spread(shares, ".0%")})


class CoreShare(yolomg.Callback):
    """Notes the share of the clock that the training thread has had since the first report."""

    def __init__(self) -> None:
        self.times = list[tuple[float, float]]()

    def on_report(self, *_: object) -> None:
        self.times.append((time.thread_time(), time.perf_counter()))

    def share(self) -> float:
        return float(np.divide(*np.subtract(self.times[-1], self.times[0])))


def loggers(video: Path, scratch: Path, rounds: int) -> Figures:
    """Trains on one core with each logger, whose threads and processes take their time from the training thread."""
    cache = stores(video, scratch)[0]
    os.environ |= {"WANDB_MODE": "offline", "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/mlflow.db"}

    def lost(settings: dict[str, bool]) -> float:
        watch, short = CoreShare(), {"minutes": 0.5, "workers": 0}
        yolomg.train(cache, recipe="lite", device="cpu", callbacks=[watch], **short | settings)
        return 1 - watch.share()

    contenders = {name: partial(lost, {name: True}) for name in ("tensorboard", "mlflow", "wandb")}
    with on_one_core(), chdir(scratch):
        shares = in_turn("Share of the core lost", {"no logger": partial(lost, {})} | contenders, rounds)
    return Figures({f"The core's time that training loses with {name}": spread(shares[name], ".1%") for name in shares})
