"""Checks the GPU path and times both networks with their default settings: python benchmarks/gpu.py

It generates its own footage, and needs no connection and no PyAV.
Without CUDA it runs scaled down on the CPU, which tests the script and measures nothing worth keeping.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from copy import deepcopy
from pathlib import Path

import cv2
import torch
from joblib import Parallel, delayed
from measuring import command, seconds

import yolomg
from yolomg.core.console import say
from yolomg.demo.footage import DESCRIPTOR, label_rows
from yolomg.demo.scene import film
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.torch_runtime import TorchRuntime
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig
from yolomg.training.data import open_training_data
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.trainer import Trainer

CUDA = torch.cuda.is_available()
DEVICE = pick_device("cuda" if CUDA else "cpu")
VIDEOS, FRAMES, WIDTH, HEIGHT = (12, 24, 1920, 1080) if CUDA else (3, 8, 320, 180)
RECIPES = {"paper": "crops", "lite": "lite"}
BUDGET = {"minutes": 0.6} if CUDA else {"epochs": 6, "batch": 4, "crop": 32}
PAPER_FPS = {640: 133, 1280: 35} if CUDA else {640: 133}
COMPILE_SECONDS = 240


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


def check_against_the_cpu(cache: Path, name: str) -> None:
    config = TrainConfig(network=name, crop=64)
    data = open_training_data([cache], config)
    network = fresh_network(config, data)
    batch, outcomes = Batches(make_sampler(config, data), network.head).batch(0), []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for device in (torch.device("cpu"), DEVICE):
            # In evaluation mode, since the CPU's training batch norm takes its statistics in parts.
            copy, moved = deepcopy(network).place(device).eval(), batch.to(device)
            losses = torch.stack([*copy.head.loss(copy(moved.frames, moved.maps), moved.targets).values()])
            losses.sum().backward()
            outcomes.append([losses.detach().cpu(), torch.cat([p.grad.flatten() for p in copy.parameters()]).cpu()])
    errors = [float((ours - cpus).norm() / cpus.norm()) for cpus, ours in zip(*outcomes, strict=True)]
    say(f"Against the CPU in float32: losses differ by {errors[0]:.1e}, gradients by {errors[1]:.1e}")
    assert max(errors) < 1e-2

    trainer, moved = Trainer(network, config, DEVICE), batch.to(DEVICE)
    trainer.step([moved], 0.5)
    if CUDA and fastest_dtype(DEVICE) == torch.bfloat16:  # With float16, the loss scaler must look at the gradients.
        torch.cuda.set_sync_debug_mode("error")
        trainer.step([moved], 0.5)
        torch.cuda.set_sync_debug_mode("default")
        say("A training step does not wait for the GPU")


def start_training(cache: Path, recipe: str, run: Path, **settings: object) -> subprocess.Popen:
    settings = {"device": DEVICE.type, "validations": 1} | settings
    options = ["--cache", cache, "--recipe", recipe, "--out", run]
    pairs = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return subprocess.Popen(
        [sys.executable, "-m", "yolomg", "train", *options, *pairs],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def report_training(title: str, run: yolomg.Run) -> None:
    """By the later half of the run, which compiling and warming up do not slow."""
    config, later = run.config, run.history[len(run.history) // 2 :]
    rate = statistics.median(report.samples_per_second for report in later)
    waiting = statistics.median(report.data_wait_share for report in later)
    say(
        f"{title}: {rate:.0f} crops of {config.crop} px a second in batches of {config.batch}, {waiting:.1%} waiting "
        f"for {config.workers} loader process(es), validation AP50 {later[-1].scores['ap50']:.2f}"
    )


def train_stop_and_resume(cache: Path, recipe: str, run: yolomg.Run) -> None:
    with start_training(cache, recipe, run.path, **BUDGET) as training:
        while not (run.path / "results.csv").exists() and training.poll() is None:
            time.sleep(0.02)
        training.terminate()
        assert "Stopped and saved" in (errors := training.communicate()[1]), errors
    stopped = load_checkpoint(run.last).step
    if CUDA:
        torch.cuda.reset_peak_memory_stats()
    seconds(lambda: yolomg.train(out=run, resume=True))
    say(f"Stopped at step {stopped} and resumed to step {load_checkpoint(run.last).step}")
    report_training("Without torch.compile", run)
    if CUDA:
        say(f"Peak memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
        torch.cuda.empty_cache()


def train_compiled(cache: Path, recipe: str, run: yolomg.Run) -> None:
    """By epochs, since compiling would use up a time budget."""
    with start_training(cache, recipe, run.path, epochs=100, compile=True) as training:
        try:
            errors = training.communicate(timeout=COMPILE_SECONDS)[1]
        except subprocess.TimeoutExpired:
            os.killpg(training.pid, signal.SIGKILL)
            errors = f"not finished in {COMPILE_SECONDS} s"
    if training.returncode:
        sys.exit(f"With torch.compile: failed: {errors[-2000:]}")
    report_training("With torch.compile", run)


def time_inference(cache: Path, run: yolomg.Run) -> None:
    clip, count = open_training_data([cache], TrainConfig()).val.clips[0], 200 if CUDA else 1
    pair, network = (clip.frame(4), clip.motion(4)), load_checkpoint(run.best).network()
    for size, theirs in PAPER_FPS.items():
        detector = FrameDetector(TorchRuntime(network, DEVICE), size)
        detector(*pair)
        rate = count / seconds(lambda detector=detector: [detector(*pair) for _ in range(count)], time.perf_counter)
        say(
            f"Inference at {size}, with resizing and NMS: {rate:.1f} frames a second "
            f"(the paper: {theirs}, on an RTX 2080 Ti)"
        )


if __name__ == "__main__":
    name = torch.cuda.get_device_name(DEVICE) if CUDA else "No GPU, so scaled down on the CPU"
    say(f"{name}; torch {torch.__version__}; {fastest_dtype(DEVICE)}; generated frames of {WIDTH}×{HEIGHT}")
    with tempfile.TemporaryDirectory() as folder:
        built = build(Path(folder))
        for network, recipe in RECIPES.items():
            say(f"\nThe network `{network}`, with the recipe `{recipe}`")
            check_against_the_cpu(built, network)
            train_stop_and_resume(built, recipe, run := yolomg.Run(Path(folder, network)))
            time_inference(built, run)
        for network, recipe in RECIPES.items() if CUDA else ():
            say(f"\nThe network `{network}`, compiled")
            train_compiled(built, recipe, yolomg.Run(Path(folder, f"{network}-compiled")))
