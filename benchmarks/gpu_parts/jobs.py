"""Times the jobs around training: inference, `predict`, `motionmaps`, `train-classifier` and `adapt`."""

import json
from functools import partial

import numpy as np
from measuring import command

import yolomg
from gpu_parts.bench import DEVICE, FRAMES, ON_GPU, VIDEOS, Bench, Figures, wall_seconds
from yolomg.core.engines import available_cores
from yolomg.core.resampling import resized
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.weights import load_weights
from yolomg.model.card import SIDE_MULTIPLE

PAPER_FPS = {640: 133, 1280: 35}
"""The paper gives these frames a second for an RTX 2080 Ti."""


def inference(bench: Bench, recipe: str) -> Figures:
    """Times single 16:9 frames at the paper's sizes, from the host's memory to boxes."""
    runtime, figures = load_weights(bench.weights(recipe).best, DEVICE).detector.runtime, {}
    clip, count = next(iter(yolomg.open_cache(bench.caches()[0]).values())), 200 if ON_GPU else 1
    number = clip.stored[len(clip.stored) // 2]
    for size, theirs in PAPER_FPS.items():
        rows = SIDE_MULTIPLE * -(-size * 9 // 16 // SIDE_MULTIPLE)
        pair = [resized(image, size / clip.width) for image in (clip.frame(number), clip.motion(number))]
        frame, motion = (np.resize(image, (rows, size, *image.shape[2:])) for image in pair)
        for title, call in (
            ("the network", partial(runtime.candidates, frame[None], motion[None])),
            ("with NMS", partial(FrameDetector(runtime), frame, motion)),
        ):
            call()
            seconds = wall_seconds(lambda call=call: [call() for _ in range(count)])
            figures[f"frames a second at {size}×{rows}, {title}"] = count / seconds
        figures[f"the paper's at {size}"] = theirs
    return figures


def predict(bench: Bench, recipe: str) -> Figures:
    """Times a whole video, with its decoding, motion maps and tracking."""
    video = bench.given_video or bench.replay(bench.new_folder() / "video", 0, 8 * FRAMES if ON_GPU else FRAMES)
    figures, weights = {}, bench.weights(recipe)
    for device in dict.fromkeys([DEVICE, "cpu"] if recipe == "pretrained" else [DEVICE]):
        detector, found = yolomg.Detector.load(weights, device), []
        seconds = wall_seconds(lambda detector=detector, found=found: found.extend(detector.predict(video)))
        figures[f"frames a second on {device}"] = len(found) / seconds
    return figures


def building(bench: Bench) -> Figures:
    """Times the whole `motionmaps` command with a job for each core, and with one job."""
    if not (dataset := bench.given_dataset):
        dataset = bench.new_folder() / "dataset.yaml"
        for number in range(2 * VIDEOS if ON_GPU else 2):
            bench.replay(dataset.with_name(f"video{number}"), number, 128 if ON_GPU else 4)
        dataset.write_text(json.dumps({"videos": "video*/"}))
    cores = available_cores()
    many, one = (command("motionmaps", dataset, "--cache", bench.new_folder(), "--jobs", n)[0] for n in (cores, 1))
    return {"seconds with one job": one, f"seconds with {cores} jobs": many, "times as fast": one / many}


def classifier(bench: Bench) -> Figures:
    """Trains a track classifier for the shipped weights, on a part of the default amounts."""
    amounts = (
        {"samples": 100_000, "frames": 1000, "planted": 200} if ON_GPU else {"samples": 64, "frames": 32, "planted": 2}
    )
    caches, out = bench.caches(), bench.new_folder()
    seconds = wall_seconds(
        lambda: yolomg.train_classifier("pretrained", cache=caches, out=out, device=DEVICE, **amounts)
    )
    assert yolomg.Detector.load(out, DEVICE).weights.card.classifier
    return amounts | {"seconds": seconds}


def adapt(bench: Bench) -> Figures:
    """Adapts the shipped weights to a labelled dataset. The time leaves out the building of its cache."""
    amounts = {"frames": 1500, "samples": 12_000, "windows": 40_000, "planted": 200}
    if not ON_GPU:
        amounts = {"frames": 48, "samples": 16, "windows": 64, "planted": 2}
    dataset, cache, outcomes = bench.given_dataset or bench.scenes(), bench.new_folder(), []
    yolomg.build(dataset, cache=cache, jobs=None if ON_GPU else 1)
    settings = {"cache": cache, "out": bench.new_folder(), "device": DEVICE} | amounts
    seconds = wall_seconds(lambda: outcomes.append(yolomg.adapt(dataset, **settings)))
    return amounts | {
        "seconds": seconds,
        "AP by centre before": float(outcomes[0].before.ap_centre),
        "AP by centre after": float(outcomes[0].after.ap_centre),
    }
