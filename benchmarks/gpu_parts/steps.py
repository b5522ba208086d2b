"""Times the training step alone: the defaults, the plain ways that they should beat, and trials of faster ones."""

import itertools
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import cv2
import torch

import yolomg
from gpu_parts.agreement import judged, relative_difference
from gpu_parts.bench import ON_GPU, Bench, Figures, resident, samples_a_second
from yolomg.training.batches import Batch, load
from yolomg.training.trainer import Trainer

RUN_SECONDS = 300
"""An option should become the default if it pays within a run of this length."""
MOST_JPEG_FRAMES = 2000


class PlainTrainer:
    """Takes the step that a textbook would, eagerly and in float32 with AdamW, on a copy of a trainer's network."""

    def __init__(self, trainer: Trainer) -> None:
        self.config, self.network = trainer.config, deepcopy(trainer.network)
        self.optimizer = torch.optim.AdamW(self.network.parameters())

    def step(self, batches: Sequence[Batch], progress: float) -> torch.Tensor:
        ((frames, maps, targets),) = batches
        loss = sum(self.network.head.loss(self.network(frames, maps), targets).values())
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


class GraphedTrainer:
    """Tells torch where each step begins, or else its CUDA graphs would take Muon's call for the next step."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.config = trainer, trainer.config

    def step(self, batches: Sequence[Batch], progress: float) -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return self.trainer.step(batches, progress)


def eager_trials(bench: Bench, recipe: str) -> Figures:
    """Compares the default step with a plain one, and tries other batches."""
    trainer, batches = bench.trainer(recipe)
    stream, batch = itertools.cycle(resident(batches, trainer.device)), trainer.config.batch
    default, plain = (samples_a_second(one, stream) for one in (trainer, PlainTrainer(trainer)))
    figures: Figures = {"batch": batch, "samples a second": default, "times a plain float32 step": default / plain}
    for other in (batch // 4, batch * 2, batch * 4) if ON_GPU else (batch * 2,):
        trainer, batches = bench.trainer(recipe, batch=other)
        try:
            rate = samples_a_second(trainer, itertools.cycle(resident(batches, trainer.device)))
            figures[f"batch {other}, times the default"] = rate / default
            figures[f"batch {other}, GB at most so far"] = torch.cuda.max_memory_allocated() / 1e9
        except torch.OutOfMemoryError:
            figures[f"batch {other}, times the default"] = "out of memory"
    return figures


def cudnn_search(bench: Bench, recipe: str) -> Figures:
    """Times the default step with `cudnn.benchmark`, in a process that has not yet chosen any kernel."""
    torch.backends.cudnn.benchmark = True
    trainer, batches = bench.trainer(recipe)
    stream, started = itertools.cycle(resident(batches, trainer.device)), time.perf_counter()
    trainer.step([next(stream)], 0.5).tolist()
    searching = time.perf_counter() - started
    return {"seconds for the first step": searching, "samples a second": samples_a_second(trainer, stream)}


def compiled(bench: Bench, recipe: str, mode: str) -> Figures:
    """Compiles the step from nothing in one of torch's modes, of which `reduce-overhead` adds CUDA graphs."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(bench.new_folder())
    (eager, batches), (trainer, _) = bench.trainer(recipe), bench.trainer(recipe)
    ready = resident(batches, eager.device)
    trainer.compile(**{"mode": mode} if ON_GPU else {"backend": "eager"})
    started, graphed = time.perf_counter(), GraphedTrainer(trainer)
    ours = sum(graphed.step([batch], 0.01).cpu() for batch in ready)
    compiling = time.perf_counter() - started
    reference = sum(eager.step([batch], 0.01).cpu() for batch in ready)
    rate, default = (samples_a_second(one, itertools.cycle(ready)) for one in (graphed, eager))
    return {
        "seconds of compiling": compiling,
        "samples a second": rate,
        "times the default": rate / default,
        "times the default's samples in five minutes": rate * max(RUN_SECONDS - compiling, 0) / default / RUN_SECONDS,
    } | judged({"relative difference of the losses": (relative_difference(ours, reference), 0.1)})


def profile(bench: Bench, recipe: str) -> Figures:
    """Saves the operators that take the most time in the default step."""
    trainer, batches = bench.trainer(recipe)
    ready = resident(batches, trainer.device)
    rate = samples_a_second(trainer, itertools.cycle(ready))
    with torch.profiler.profile() as profiler:
        sum(trainer.step([batch], 0.5) for batch in ready).tolist()
    orders = ("self_device_time_total", "self_cpu_time_total")
    tables = (profiler.key_averages().table(sort_by=order, row_limit=30) for order in orders)
    (bench.out / f"profile-{recipe}.txt").write_text("\n".join(tables))
    kernels = [event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    return {
        "ms a step": 1000 * trainer.config.batch / rate,
        "ms of kernels in a step": sum(event.device_time for event in kernels) / 1000 / len(ready),
        "kernels in a step": len(kernels) / len(ready),
    }


def read_from_jpegs(clip: yolomg.Clip, frames: Sequence[int], folder: Path) -> None:
    """Writes whole frames and full-size maps as the method's authors keep them, and makes the clip read those."""
    for frame in frames:
        cv2.imwrite(str(folder / f"{frame}.frame.jpg"), clip.frame(frame)[..., ::-1])
        cv2.imwrite(str(folder / f"{frame}.map.jpg"), clip.motion(frame))

    def reader(name: str, flags: int):
        return lambda frame, r: cv2.imread(str(folder / f"{frame}.{name}.jpg"), flags)[r[1] : r[3], r[0] : r[2]]

    clip.frame, clip.motion = reader("frame", cv2.IMREAD_COLOR_RGB), reader("map", cv2.IMREAD_GRAYSCALE)


def jpeg_folders(bench: Bench, recipe: str) -> Figures:
    """Feeds the same trainer the same crops through the same loader, from the cache and then from JPEG folders."""
    sampler = bench.trainer(recipe)[1].sampler
    trainer, batches = bench.trainer(recipe, stride=sampler.config.stride * -(-len(sampler) // MOST_JPEG_FRAMES))
    config, clips = trainer.config, batches.sampler.clips

    def rate() -> float:
        with closing(load(batches, 0, config.workers, trainer.device, "fork")) as stream:
            # The warm-up uses up the batches that the workers have made ahead.
            return samples_a_second(trainer, stream, warm_up_steps=12 + 3 * config.workers)

    cached = rate()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda clip: read_from_jpegs(clip, clip.labelled(config.stride), bench.new_folder()), clips))
    from_jpegs = rate()
    return {
        "frames": f"{clips[0].width}×{clips[0].height}",
        "samples a second from the cache": cached,
        "samples a second from JPEG folders": from_jpegs,
        "times as fast": cached / from_jpegs,
    }
