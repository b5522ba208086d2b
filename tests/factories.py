"""Small datasets and caches for the tests."""

import hashlib
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from yolomg.cache.format.records import with_checksum
from yolomg.cli import main
from yolomg.demo.footage import write_video

ROOT = Path(__file__).parents[1]
YOLOMG = [sys.executable, "-m", "yolomg"]
NO_TORCH = re.compile("No module named 'torch'|needs the module torch,|needs PyTorch, which is not installed")
"""What Python and the commands say."""
HAS_TORCH = find_spec("torch") is not None


EVERY_BOX = ("--no-link", "--confidence", "0")
"""Gives boxes in every frame, whatever it shows."""
QUICK = {"recipe": "lite", "epochs": 0.05, "batch": 4, "crop": 32}
"""These settings train for one step on the toy dataset."""
BRIEFLY = ("--recipe", "lite", "--set", "epochs=0.1", "--set", "batch=4", "--set", "crop=32")
"""These options of `train` are for a test in which it does not matter what is learnt."""


def real(*parts):
    """A path in the real test data, or a skip."""
    if not os.environ.get("YOLOMG_TEST_DATA"):
        pytest.skip("YOLOMG_TEST_DATA is not set")
    return Path(os.environ["YOLOMG_TEST_DATA"], *parts)


def texture(width, height, seed=0):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(40, 216, (height // 8 + 2, width // 8 + 2, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def box_at(frame):
    """Where `panning` draws its white square."""
    x = 20 + abs((4 * frame) % 200 - 100)
    return [x, 30, x + 10, 40]


def panning(frames, width=160, height=96, seed=0):
    """A camera that moves 1 px a frame over a texture, and a square that moves 4."""
    world, film = texture(width + frames, height, seed), []
    for number in range(frames):
        x1, y1, x2, y2 = box_at(number)
        film.append(world[:, number : number + width].copy())
        film[-1][y1:y2, x1:x2] = 255
    return film


def write_pictures(folder, frames, name="{:04d}.png"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / name.format(number)), frame[..., ::-1])
    return folder


def write_descriptor(folder, **entries):
    content = {"name": "toy", "videos": "*.mp4", "labels": {"format": "drone-vs-bird", "path": "{video}.txt"}} | entries
    (folder / "dataset.yaml").write_text(yaml.safe_dump({k: v for k, v in content.items() if v is not None}))
    return folder / "dataset.yaml"


def add_video(folder, name, frames, seed=0, **size):
    folder.mkdir(parents=True, exist_ok=True)
    write_video(folder / f"{name}.mp4", panning(frames, seed=seed, **size), g="24")
    (folder / f"{name}.txt").write_text("".join(f"{i} 1 {box_at(i)[0]} 30 10 10 drone\n" for i in range(frames)))


def make_dataset(folder, **lengths):
    """Videos a, b and c are the train, val and test splits."""
    for seed, (name, frames) in enumerate(lengths.items()):
        add_video(folder, name, frames, seed)
    splits = {split: [name] for split, name in zip(("train", "val", "test"), lengths, strict=False)}
    return write_descriptor(folder, splits=splits)


def run(*arguments, ok=True):
    """The command's output. A failure must be a message, never a traceback."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    assert HAS_TORCH or not NO_TORCH.search(result.output), result.output
    return result.output


def build(dataset, cache, *more, ok=True):
    return run("motionmaps", dataset, "--cache", cache, "--jobs", 1, *more, ok=ok)


def train(cache, *more, ok=True, **settings):
    return run("train", "--cache", cache, *as_settings(settings), *more, ok=ok)


def as_settings(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def weights(path):
    import torch

    return torch.load(path, weights_only=True)["model"]


def same_weights(first, second):
    first, second = (weights(Path(folder, "weights/last.pt")) for folder in (first, second))
    return all(first[name].equal(second[name]) for name in first)


def start(*arguments, **options):
    command = [*YOLOMG, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def contents(root):
    return {
        str(p.relative_to(root)): hashlib.sha256(p.read_bytes()).hexdigest() for p in root.rglob("*") if p.is_file()
    }


def write_times(root):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in root.rglob("*") if path.is_file()}


def edit_record(path, *removed, **changed):
    """Rewrites one of a cache's JSON files as an earlier release would have written it."""
    record = {key: value for key, value in json.loads(path.read_bytes())["record"].items() if key not in removed}
    path.write_bytes(with_checksum(json.dumps(record | changed, separators=(",", ":")).encode()))


def shards(root, array="*"):
    return sorted([*root.glob(f"videos/*/*/{array}/c.*[0-9]"), *root.glob(f"videos/*/*/{array}/*.h5")])


def flip(path, position, bit=0):
    content = bytearray(path.read_bytes())
    content[position] ^= 1 << bit
    path.write_bytes(content)


def read_everything(cache):
    return {
        (name, i): (clip.frame(i).tobytes(), clip.motion(i).tobytes(), clip.alignment(i).status.tobytes())
        for name, clip in cache.items()
        for i in clip.stored
    }


def agrees_with_pytorch(path, code=()):
    """An ONNX file, against the checkpoint beside it, at any batch and size."""
    import onnxruntime
    import torch

    from yolomg.model.checkpoint import load_checkpoint

    session, network = (
        onnxruntime.InferenceSession(path),
        load_checkpoint(path.with_suffix(".pt"), code).network().eval(),
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["motion"])["settings"]["step"] == 2
    assert b"site-packages" not in path.read_bytes()
    for count, width, height in ((1, 160, 96), (3, 32, 224)):
        frames = np.stack(panning(count, width, height))
        maps = frames[..., 0] // 8
        boxes, scores = session.run(["boxes", "scores"], {"frames": frames, "maps": maps})
        with torch.no_grad():
            expected = network.head.decode(network(torch.from_numpy(frames), torch.from_numpy(maps)))
        assert boxes == pytest.approx(expected[0], abs=0.01), f"{count} frame(s) of {width}×{height}"
        assert scores == pytest.approx(expected[1], abs=1e-4), f"{count} frame(s) of {width}×{height}"
