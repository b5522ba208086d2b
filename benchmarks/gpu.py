"""Checks all that uses a GPU against the CPU, and times it, in under ten minutes: python benchmarks/gpu.py

It generates its own footage, and needs no connection and no PyAV. A part that fails does not stop the others.
Without CUDA it runs scaled down on the CPU, which tests the script and measures nothing worth keeping.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from copy import deepcopy
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from joblib import Parallel, delayed
from measuring import command, seconds

import yolomg
from yolomg.core.boxes import iou
from yolomg.core.console import say
from yolomg.core.engines import available_cores
from yolomg.core.locations import PRETRAINED
from yolomg.core.memory import keep_freed_memory
from yolomg.demo.footage import DESCRIPTOR, label_rows
from yolomg.demo.scene import film
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.torch_runtime import TorchRuntime
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.training.batches import Batches
from yolomg.training.config import load_train_config
from yolomg.training.data import open_training_data
from yolomg.training.prepare import fresh_network, make_sampler, resolve_defaults, with_default_batch
from yolomg.training.trainer import Trainer

CUDA = torch.cuda.is_available()
CPU, DEVICE = torch.device("cpu"), pick_device("cuda" if CUDA else "cpu")
VIDEOS, FRAMES, WIDTH, HEIGHT = (12, 24, 1920, 1080) if CUDA else (3, 8, 320, 180)
RECIPES = {"crops": {}, "lite": {}, "pretrained": {"shares": [], "loose": []}, "paper-640": {}}
"""With what it takes to run each on one cache. The first two are the two networks, and the third plants and mines."""
SCALED_DOWN = {"crops": {"crop": 32}, "lite": {"crop": 32}, "pretrained": {"crop": 32}, "paper-640": {"size": 64}}
BUDGET = {"minutes": 0.4} if CUDA else {"epochs": 6}
COMPILED_EPOCHS, COMPILE_SECONDS = 60, 170
DEADLINE = time.monotonic() + 570
PAPER_FPS = {640: 133, 1280: 35} if CUDA else {640: 133}
wall_seconds = partial(seconds, clock=time.perf_counter)


def write_scene(folder: Path, seed: int) -> None:
    (folder / f"scene{seed}").mkdir()
    with (folder / f"scene{seed}.txt").open("w") as labels:
        for number, (frame, seen) in enumerate(film(seed, FRAMES, WIDTH, HEIGHT)):
            cv2.imwrite(str(folder / f"scene{seed}" / f"{number}.jpg"), frame[..., ::-1])
            labels.write(label_rows(number, seen))


def build(scratch: Path) -> Path:
    (data := scratch / "data").mkdir()
    Parallel(-1 if CUDA else 1)(delayed(write_scene)(data, seed) for seed in range(VIDEOS))
    (data / "dataset.yaml").write_text(json.dumps(DESCRIPTOR | {"videos": "scene*"}))
    command("motionmaps", data, "--cache", scratch / "cache")
    return scratch / "cache"


def settings_of(recipe: str) -> dict[str, object]:
    return RECIPES[recipe] | ({} if CUDA else SCALED_DOWN[recipe] | {"batch": 4, "workers": 0})


def parts_of(cache: Path, recipe: str, **settings: object) -> tuple[Trainer, Batches]:
    """As a run would put them together on this device."""
    config = with_default_batch(load_train_config(recipe, settings_of(recipe) | settings), DEVICE)
    data = open_training_data([cache], config)
    config = resolve_defaults(config, data, DEVICE)
    network = fresh_network(config, data)
    batches = Batches(make_sampler(config, data), network.head)
    return Trainer(network, config, DEVICE), batches


def difference(ours: torch.Tensor, cpus: torch.Tensor) -> float:
    return float((ours.cpu() - cpus).norm() / cpus.norm())


def check_losses(cache: Path, recipe: str) -> None:
    """Gradients are compared in evaluation mode, since the CPU's training batch norm takes its statistics in parts."""
    trainer, batches = parts_of(cache, recipe, crop=64, batch=16)
    outcomes = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for device in (CPU, DEVICE):
            copy, batch = deepcopy(trainer.network).place(device).eval(), batches.batch(0).to(device)
            losses = torch.stack([*copy.head.loss(copy(batch.frames, batch.maps), batch.targets).values()])
            losses.sum().backward()
            outcomes.append([losses.detach(), torch.cat([p.grad.flatten() for p in copy.parameters()])])
    errors = [difference(ours, cpus) for cpus, ours in zip(*outcomes, strict=True)]

    pair, steps = (Trainer(deepcopy(trainer.network), trainer.config, CPU), trainer), range(16 if CUDA else 1)
    cpus, ours = (sum(one.step([batches.batch(n).to(one.device)], 0.5) for n in steps) for one in pair)
    say(
        f"Against the CPU in float32, losses differ by {errors[0]:.1e} and gradients by {errors[1]:.1e}. "
        f"Over {len(steps)} steps in {fastest_dtype(DEVICE)}, losses differ by {difference(ours, cpus):.1%}."
    )
    assert max(errors) < 1e-2 and difference(ours, cpus) < 0.1


def time_step_and_loader(cache: Path, recipe: str) -> None:
    """Each alone, which says how many cores keep this GPU busy."""
    (trainer, batches), steps = parts_of(cache, recipe), 30 if CUDA else 1
    if CUDA:
        batches.sampler.prepare()
        torch.cuda.reset_peak_memory_stats()
    batch = batches.batch(0).to(DEVICE)

    def learn() -> torch.Tensor:
        return sum(trainer.step([batch], 0.5) for _ in range(steps))

    learn().tolist()
    learnt = steps * trainer.config.batch / wall_seconds(lambda: learn().tolist())
    made = 4 * trainer.config.batch / seconds(lambda: [batches.batch(number) for number in range(1, 5)])
    gigabytes = torch.cuda.max_memory_allocated() / 1e9
    say(
        f"From memory it learns from {learnt:.0f} samples a second, in {gigabytes:.1f} GB. "
        f"One core makes {made:.0f}, so it needs {learnt / made:.1f} cores."
    )
    if CUDA and fastest_dtype(DEVICE) == torch.bfloat16:  # With float16, the loss scaler must look at the gradients.
        torch.cuda.set_sync_debug_mode("error")  # A step must never wait for the GPU.
        try:
            trainer.step([batch], 0.5)
        finally:
            torch.cuda.set_sync_debug_mode("default")


def start_training(cache: Path, recipe: str, run: yolomg.Run, **settings: object) -> subprocess.Popen:
    settings = settings_of(recipe) | {"device": DEVICE.type, "validations": 1} | settings
    options = ["--cache", cache, "--recipe", recipe, "--out", run]
    pairs = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return subprocess.Popen(
        [sys.executable, "-m", "yolomg", "train", *options, *pairs],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def report_training(run: yolomg.Run) -> None:
    """By the later half of the run, which compiling and warming up do not slow."""
    config, later = run.config, run.history[len(run.history) // 2 :]
    steps = np.diff([0, *(report.step for report in run.history)])[-len(later) :]
    durations = steps * config.step_samples / [report.samples_per_second for report in later]
    rate = steps.sum() * config.step_samples / durations.sum()
    waiting = np.average([report.data_wait_share for report in later], weights=durations)
    say(
        f"{rate:.0f} samples of {config.size or config.crop} px a second in batches of {config.batch}, "
        f"{waiting:.1%} of the time waiting for {config.workers} loader process(es). "
        f"Validation AP by centre {later[-1].scores['ap_centre']:.2f}."
    )


def run_of(cache: Path, name: str) -> yolomg.Run:
    return yolomg.Run(cache.with_name(name))


def train_stop_and_resume(cache: Path, recipe: str) -> None:
    with start_training(cache, recipe, run := run_of(cache, recipe), **BUDGET) as training:
        while not (run.path / "results.csv").exists() and training.poll() is None:
            time.sleep(0.02)
        training.terminate()
        assert "Stopped and saved" in (errors := training.communicate()[1]), errors
    stopped = load_checkpoint(run.last).step
    seconds(lambda: yolomg.train(out=run, resume=True))
    say(f"Stopped at step {stopped} and resumed to step {load_checkpoint(run.last).step}.")
    report_training(run)


def train_compiled(cache: Path, recipe: str) -> None:
    """By epochs, since compiling would use up a time budget."""
    run = run_of(cache, f"{recipe}-compiled")
    with start_training(cache, recipe, run, epochs=COMPILED_EPOCHS, compile=True) as training:
        try:
            errors = training.communicate(timeout=min(COMPILE_SECONDS, DEADLINE - time.monotonic()))[1]
        except subprocess.TimeoutExpired:
            os.killpg(training.pid, signal.SIGKILL)
            errors = "It did not finish in time."
    assert not training.returncode, errors[-3000:]
    say(f"The first report came after {run.history[0].seconds:.0f} s.")
    report_training(run)


def check_boxes(cache: Path, recipe: str) -> None:
    """`eval` and `predict` on both devices. The shipped weights run on ONNX Runtime on the CPU."""
    weights, devices = PRETRAINED if recipe == "pretrained" else run_of(cache, recipe), ("cpu", DEVICE.type)
    results = []
    for device in devices:
        score = partial(
            yolomg.evaluate, weights, cache=cache, split="val", stride=1 if CUDA else FRAMES // 2, device=device
        )
        seconds(lambda score=score: results.append(score()))
    frames = [frame for frame, _ in film(VIDEOS, 5, WIDTH // 2, HEIGHT // 2)]
    how = {"confidence": 0.01, "link": False, "mode": "guided" if recipe == "lite" else "whole"}
    overlaps, changes = [], []
    for cpus, ours in zip(*(yolomg.Detector.load(weights, d).predict(frames, **how) for d in devices), strict=True):
        for box, confidence in zip(cpus.xyxy, cpus.confidence, strict=True):
            if confidence > 0.25:
                overlaps.append((overlap := iou(box, ours.xyxy)).max())
                changes.append(abs(ours.confidence[overlap.argmax()] - confidence))
    say(f"AP by centre {results[1].ap_centre:.3f}, against the CPU's {results[0].ap_centre:.3f}.")
    assert abs(results[1].ap_centre - results[0].ap_centre) < 0.05
    if overlaps or recipe == "pretrained":  # The others have trained for only seconds.
        say(
            f"Its {len(overlaps)} confident boxes have a mean IoU of {np.mean(overlaps):.3f} with the CPU's, "
            f"and their confidences differ by {np.mean(changes):.3f}."
        )
        assert np.mean(overlaps) > 0.9 > 0.05 > np.mean(changes)


def time_inference(cache: Path, recipe: str) -> None:
    clip, count = yolomg.open_cache(cache)["scene0"], 100 if CUDA else 1
    pair, network = (clip.frame(4), clip.motion(4)), load_checkpoint(run_of(cache, recipe).best).network()
    for size, theirs in (PAPER_FPS | {WIDTH: None}).items():
        detector = FrameDetector(TorchRuntime(network, DEVICE), size)
        detector(*pair)
        rate = count / wall_seconds(lambda detector=detector: [detector(*pair) for _ in range(count)])
        paper = f" (the paper: {theirs}, on an RTX 2080 Ti)" if theirs else ""
        say(f"At {size} px, with resizing and NMS: {rate:.0f} frames a second{paper}.")


NETWORKS = ("crops", "lite")
PARTS = {
    "losses": (check_losses, NETWORKS),
    "step": (time_step_and_loader, RECIPES),
    "training": (train_stop_and_resume, (*NETWORKS, "pretrained")),
    "boxes": (check_boxes, (*NETWORKS, "pretrained")),
    "inference": (time_inference, NETWORKS),
    "compile": (train_compiled, NETWORKS[::-1] if CUDA else ()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="boxes and inference need training")
    chosen, started, failed = parser.parse_args().only, time.monotonic(), []
    keep_freed_memory()  # As the commands do.
    cv2.setNumThreads(0)
    sources = str(Path(yolomg.__file__).resolve().parents[1])  # For the commands, which run in another folder.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sources, os.environ.get("PYTHONPATH")]))
    name = torch.cuda.get_device_name(DEVICE) if CUDA else "No GPU, so scaled down on the CPU"
    say(f"{name}; {available_cores()} cores; torch {torch.__version__}; generated frames of {WIDTH}×{HEIGHT}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        cache = build(Path(folder))
        for part, recipe in [(name, recipe) for name in PARTS if name in chosen for recipe in PARTS[name][1]]:
            say(f"\n{time.monotonic() - started:.0f} s: {part}, with the recipe `{recipe}`")
            try:
                PARTS[part][0](cache, recipe)
            except Exception:
                say(traceback.format_exc())
                failed.append(f"{part} of {recipe}")
            torch.cuda.empty_cache()
    say(f"\nDone in {time.monotonic() - started:.0f} s.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
