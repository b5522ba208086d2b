import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from factories import ROOT, build, panning, real, run, write_descriptor, write_pictures

import yolomg
from yolomg.core.locations import PRETRAINED, PRETRAINED_ONNX
from yolomg.demo.scene import film
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.onnx_runtime import OnnxRuntime
from yolomg.inference.torch_runtime import TorchRuntime
from yolomg.inference.weights import load_weights, on_torch
from yolomg.model.card import as_metadata
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.onnx_sessions import CPU, CUDA, import_onnxruntime, providers_for

pytestmark = pytest.mark.usefixtures("blank_plots")


def test_the_shipped_onnx_file_is_the_shipped_checkpoint():
    checkpoint, shipped = load_checkpoint(PRETRAINED), OnnxRuntime(PRETRAINED_ONNX)
    stock = TorchRuntime(checkpoint.network(), torch.device("cpu"))
    assert shipped.card == checkpoint.card(PRETRAINED) and shipped.geometry == stock.geometry
    frames = np.stack(panning(2, 160, 96))
    maps = frames[..., 0] // 8
    with torch.no_grad():
        boxes, scores = stock.network.head.decode(stock.network(torch.tensor(frames), torch.tensor(maps)))
    ours = shipped.session.run(None, {"frames": frames, "maps": maps})
    assert np.allclose(ours[0], boxes, atol=0.01) and np.allclose(np.dstack(ours[1:]), scores, atol=1e-4)


@pytest.mark.parametrize("how", [{}, {"mode": "guided", "link": True}])
def test_both_runtimes_find_the_same_drones_also_where_training_takes_16_bits(how, monkeypatch):
    monkeypatch.setattr("yolomg.model.device.fastest_dtype", lambda _: torch.bfloat16)
    frames = [frame for frame, _ in film(3, 4, 768, 480)]
    ours, theirs = (
        list(yolomg.Detector(weights).predict(frames, confidence=0.2, **how))
        for weights in (load_weights(PRETRAINED, "cpu"), on_torch(PRETRAINED, "cpu", ()))
    )
    assert sum(len(found.xyxy) for found in ours)
    for a, b in zip(ours, theirs, strict=True):
        assert a.xyxy == pytest.approx(b.xyxy, abs=0.05), f"{a.frame=}"
        assert a.confidence == pytest.approx(b.confidence, abs=1e-3), f"{a.frame=}"


def test_a_run_scores_on_real_footage_as_its_onnx_file_does(monkeypatch):
    monkeypatch.setattr("yolomg.model.device.fastest_dtype", lambda _: torch.bfloat16)
    build(real("ard100-sample"), "cache")
    ours, theirs = (
        yolomg.evaluate(weights, cache="cache", device="cpu", out=f"of-{Path(weights).name}")
        for weights in (shutil.copy(PRETRAINED, "run.pt"), PRETRAINED_ONNX)
    )
    assert ours.ap_centre > 0.5
    for score in ("ap_centre", "ap50", "ap50_95"):
        assert getattr(ours, score) == pytest.approx(getattr(theirs, score), abs=0.005), score


def test_predict_imports_no_torch_and_starts_no_telemetry(dataset, tmp_path):
    script = "import sys, yolomg.cli; yolomg.cli.main(standalone_mode=False); print('torch' in sys.modules)"
    env = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_", "CI"))}
    env |= {"HOME": str(home := tmp_path / "home"), "CUDA_VISIBLE_DEVICES": ""}
    home.mkdir()
    command = [sys.executable, "-c", script, "predict", dataset.with_name("c.mp4"), "--link", "--out", "found"]
    assert subprocess.check_output(command, env=env, text=True).split()[-1] == "False"
    assert not list(home.rglob("*onnxruntime*"))  # Where its telemetry keeps a device id.


def test_pretrained_runs_on_torch_only_where_a_gpu_is_given(monkeypatch):
    monkeypatch.setattr("yolomg.inference.weights.on_torch", lambda *_: "torch")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert load_weights(PRETRAINED) == "torch" != load_weights(PRETRAINED, "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert load_weights(PRETRAINED, "cuda") == "torch" != load_weights(PRETRAINED)


def test_an_exported_file_scores_as_its_weights_do(zarr_cache):
    run("export", "pretrained")
    exported, shipped = (
        yolomg.evaluate(weights, cache=zarr_cache, stride=4, out=f"of-{weights}")
        for weights in ("pretrained.onnx", "pretrained")
    )
    assert (exported.ap_centre, exported.confidence) == (shipped.ap_centre, shipped.confidence)


def test_an_exported_pretrained_takes_any_name_for_a_single_class():
    write_pictures(Path("videos/v"), panning(3))
    Path("v.txt").write_text("1,1,20,20,8,8,1,1,1\n")
    labels = {"format": "mot", "path": "{video}.txt", "first_pixel": 0}
    build(write_descriptor(Path(), videos="videos/*", labels=labels, classes=["uav"], rest="test"), "cache")
    run("export", "pretrained", "--out", "mine.onnx")
    run("predict", "mine.onnx", "videos/v", "--out", "pretrained", "--save", "coco", "--confidence", 0)
    Path("pretrained/notes1.txt").touch()  # The name still means the weights, and not a folder of YOLO results.
    for weights in ("mine.onnx", "pretrained/detections.json", "pretrained"):
        result = yolomg.evaluate(weights, cache="cache")
        assert (result.weights, result.targets) == ("pretrained", 1), weights


def test_an_onnx_file_resizes_frames_as_its_checkpoint_would():
    checkpoint, model = load_checkpoint(PRETRAINED), onnx.load(PRETRAINED_ONNX)
    card = checkpoint.card(PRETRAINED).model_copy(update={"size": 128})
    onnx.helper.set_model_props(model, as_metadata(card, checkpoint.network().geometry))
    onnx.save(model, "sized.onnx")
    weights, frame = load_weights(Path("sized.onnx"), "cpu"), panning(1, 160, 96)[0]
    stock = FrameDetector(TorchRuntime(checkpoint.network(), torch.device("cpu")), 128)
    ours, theirs = (detector(frame, frame[..., 0] // 8) for detector in (weights.detector, stock))
    assert weights.path.name == "sized.onnx" and ours.xyxy[0] == pytest.approx(theirs.xyxy[0], abs=0.05)


def test_files_that_cannot_run_say_why(monkeypatch):
    model = onnx.load(PRETRAINED_ONNX)
    del model.metadata_props[:]
    onnx.save(model, "other.onnx")
    Path("cut.onnx").write_bytes(PRETRAINED_ONNX.read_bytes()[:9999])
    monkeypatch.setattr("yolomg.inference.weights.find_spec", lambda _: None)
    for weights, device, cause in (
        ("other.onnx", "auto", "Export its checkpoint again"),
        ("cut.onnx", "auto", "cannot load it"),
        ("gone.onnx", "auto", "no such file"),
        (PRETRAINED_ONNX, "mps", "not available for an ONNX file"),
        (ROOT / "tests/fixtures/v1.pt", "auto", "needs PyTorch"),
    ):
        with pytest.raises(yolomg.InputError, match=cause):
            yolomg.Detector.load(weights, device)


def test_an_onnx_file_takes_no_code():
    with pytest.raises(yolomg.InputError, match="--code would have no effect"):
        yolomg.Detector.load(PRETRAINED_ONNX, code="mine:Net")


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_onnx_runtime_is_shown_cudas_libraries_and_never_falls_back_in_silence(monkeypatch, device):
    """This build has no CUDA, so it does what onnxruntime-gpu does without the libraries: it takes the CPU."""
    onnxruntime, calls = import_onnxruntime(), []
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append("preload"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(yolomg.InputError, match="could not start CUDA"), pytest.warns(match=CUDA):
        OnnxRuntime(PRETRAINED_ONNX, device)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert OnnxRuntime(PRETRAINED_ONNX).session.get_providers() == [CPU] and calls == ["preload"]


def test_onnx_runtime_takes_this_processs_gpu_without_tf32(monkeypatch):
    monkeypatch.setattr(import_onnxruntime(), "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert providers_for("CUDA") == [(CUDA, {"device_id": 2, "use_tf32": 0}), CPU]


def test_the_small_install_asks_for_the_same_versions_as_the_whole():
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    small = [line for line in (ROOT / "requirements-small.txt").read_text().splitlines() if line[0] != "#"]
    assert set(small) < set(whole)
