"""Checks and times the GPU path in under eight minutes, with no network and no PyAV: python benchmarks/gpu.py

Without CUDA it runs scaled down on the CPU, which tests the script and measures nothing worth keeping.
"""

import csv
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

from yolomg.core.console import say
from yolomg.demo.footage import DESCRIPTOR, label_rows
from yolomg.demo.scene import film
from yolomg.inference.frames import FrameDetector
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
VIDEOS, FRAMES, WIDTH, HEIGHT, BATCH = (12, 24, 1920, 1080, 64) if CUDA else (3, 8, 320, 180, 4)
PAPER_FPS = {640: 133, 1280: 35}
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


def check_against_the_cpu(cache: Path) -> None:
    config = TrainConfig(crop=64)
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


def start_training(cache: Path, run: Path, **settings: object) -> subprocess.Popen:
    settings = {"batch": BATCH, "device": DEVICE.type, "validations": 1} | settings
    pairs = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    arguments = [sys.executable, "-m", "yolomg", "train", "--cache", cache, "--out", run, "--resume", *pairs]
    return subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def report_training(title: str, run: Path) -> None:
    rows = list(csv.DictReader((run / "results.csv").read_text().splitlines()))
    rate, waiting = (
        statistics.median(float(row[key]) for row in rows[len(rows) // 2 :])
        for key in ("samples_per_second", "data_wait_share")
    )
    say(
        f"{title}: {rate:.0f} crops a second in batches of {BATCH}, {waiting:.1%} waiting for data on {os.cpu_count()} "
        f"cores (target 5% on 16), validation AP50 {float(rows[-1]['ap50']):.2f}"
    )


def train_stop_and_resume(cache: Path, run: Path) -> None:
    budget = {"minutes": 0.8} if CUDA else {"epochs": 12}
    with start_training(cache, run, **budget) as training:
        while not (run / "results.csv").exists() and training.poll() is None:
            time.sleep(0.02)
        training.terminate()
        assert "Stopped and saved" in (errors := training.communicate()[1]), errors
    stopped = load_checkpoint(run / "weights/last.pt").step
    with start_training(cache, run, **budget) as training:
        errors = training.communicate()[1]
    assert not training.returncode, errors
    say(f"Stopped at step {stopped} and resumed to step {load_checkpoint(run / 'weights/last.pt').step}")
    report_training("Without torch.compile", run)


def train_compiled(cache: Path, run: Path) -> None:
    """By epochs, since compiling would use up a time budget."""
    with start_training(cache, run, epochs=100, compile=True) as training:
        try:
            errors = training.communicate(timeout=COMPILE_SECONDS)[1]
        except subprocess.TimeoutExpired:
            os.killpg(training.pid, signal.SIGKILL)
            errors = f"not finished in {COMPILE_SECONDS} s"
    if training.returncode == 0:
        report_training("With torch.compile", run)
    else:
        sys.exit(f"With torch.compile: failed: {errors[-2000:]}")


def time_inference(cache: Path, run: Path) -> None:
    clip, count = open_training_data([cache], TrainConfig()).val.clips[0], 200 if CUDA else 1
    pair, network = (clip.frame(4), clip.motion(4)), load_checkpoint(run / "weights/best.pt").network()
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
        check_against_the_cpu(built)
        train_stop_and_resume(built, Path(folder, "run"))
        time_inference(built, Path(folder, "run"))
        if CUDA:
            train_compiled(built, Path(folder, "compiled"))
