"""Each walkthrough is followed from top to bottom, with its own commands, files and Python.

A test declares all that it changes: `edits` to the page's text, which shrink budgets or name a local source, and
`programs` that stand in for those from outside.
"""

import csv
import io
import json
import re
import shutil
import socket
import sys
import threading
import zipfile
from contextlib import redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest
import torch
import yaml
from factories import ROOT, box_at, panning, run, same_weights
from pages import blocks, commands
from sites import site_video

import yolomg
from yolomg.core.locations import PRETRAINED, PRETRAINED_ONNX
from yolomg.demo.footage import write_video
from yolomg.demo.sprites import quadcopter
from yolomg.evaluation.reports.report import ReportWriter
from yolomg.results.review import Review
from yolomg.samples.planting.sprites import paste


def follow(name, edits, programs=None, before=None):
    """Returns what each step printed. `before` maps a heading to what a person does on reaching it."""
    page, programs, before = (ROOT / f"docs/walkthroughs/{name}.md").read_text(), programs or {}, before or {}
    for old, new in edits.items():
        assert old in page
        page = page.replace(old, new)
    printed = []
    for section in page.split("\n## "):
        before.pop(section.partition("\n")[0], lambda: None)()
        for language, text in blocks(section):
            assert set(re.findall(r"://([^:/]*)", text)) <= {"127.0.0.1"}
            if language == "yaml":
                Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
            elif language == "python":
                with redirect_stdout(output := io.StringIO()):
                    exec(text, {})
                printed.append(output.getvalue())
            else:
                for program, *arguments in commands(text.replace("$PWD", ".")):
                    printed.append(({"yolomg": run} | programs)[program](*arguments) or "")
    assert not before
    return printed


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def centre_at(frame):
    return np.array([30 + 5 * frame, 34 + frame])


def flight(frames, seed, is_new_drone=False):
    """A dark drone of 14 px crosses a pale sky, which pans. It is the same drone under each sky, unless it is new."""
    rng = np.random.default_rng(seed)
    sky = cv2.resize(rng.integers(170, 215, (8, 16, 3), np.uint8), (128 + frames, 96), interpolation=cv2.INTER_CUBIC)
    drone, film = quadcopter(rng if is_new_drone else np.random.default_rng(3), 14, np.full(3, 30.0)), []
    for number in range(frames):
        film.append(sky[:, number : number + 128].copy())
        paste(film[-1], drone, centre_at(number) - np.array(drone.shape[1::-1]) / 2)
    return film


def test_the_shipped_weights_report_any_dark_drone_in_a_very_short_clip():
    assert sum(len(found.xyxy) for found in yolomg.Detector.load().predict(flight(8, 4, is_new_drone=True))) >= 3


def correct_in_cvat():
    """Keeps each task as it was uploaded, and redraws its boxes with margins that the shipped weights do not know."""
    Path("labels").mkdir()
    for upload in Path("prelabels/cvat").glob("*.xml"):
        task = ElementTree.parse(upload).getroot()
        proposed = task.findall("track/box[@outside='0']")
        assert len(proposed) > int(task.findtext("meta/task/size")) / 2, upload
        for box in proposed:
            assert float(box.get("xtl")) < centre_at(int(box.get("frame")))[0] < float(box.get("xbr")), upload
        for track in task.findall("track"):
            task.remove(track)
        track = ElementTree.SubElement(task, "track", id="0", label="drone")
        for frame in (0, int(task.findtext("meta/task/stop_frame"))):
            x, y = centre_at(frame)
            box = {"frame": frame, "xtl": x - 11, "ytl": y - 9, "xbr": x + 11, "ybr": y + 9}
            ElementTree.SubElement(track, "box", {key: str(box[key]) for key in box}, keyframe="1", outside="0")
        with zipfile.ZipFile(f"labels/{upload.stem}.zip", "w") as download:
            download.writestr("annotations.xml", ElementTree.tostring(task))


@pytest.mark.slow
def test_verdicts_on_a_site_teach_the_weights_to_pass_over_its_birds(results):
    def reject_every_track(*_):
        (review := Review(results)).judge(review.cards(), "bird", "page")

    shutil.rmtree(results)
    site_video(Path("tomorrow.mp4"), seed=5)
    programs = {"yolomg": lambda command, *rest: (reject_every_track if command == "review" else run)(command, *rest)}
    printed = follow(
        "fine-tuning",
        {"--out runs/site": "--out runs/site --set windows=4000 --set planted=160 --set samples=0"},
        programs,
    )
    assert "Tuning the track classifier did better" in printed[2]
    assert table("results/tracks.csv") and not table("tomorrow/tracks.csv")
    assert Path("results/videos/north.mp4").exists()


def test_labels_from_cvat_make_a_model_that_beats_the_shipped_one():
    for seed, folder in enumerate([*[Path("videos")] * 4, Path("new-videos")], 1):
        folder.mkdir(exist_ok=True)
        write_video(folder / f"flight{seed}.mp4", flight(8, seed))
    edits = {
        "--set minutes=5": "--set epochs=6 --set batch=4 --set workers=0 --set validations=1"
        " --set rate=0.008 --set blend=0 --set plant=0",
        "motionmaps dataset.yaml": "motionmaps dataset.yaml --jobs 1",
        "check dataset.yaml": "check dataset.yaml --jobs 1",
    }
    follow("labelling", edits, before={"2. Correct them in CVAT": correct_in_cvat})
    tuned, shipped = yolomg.compare("runs/flights-1", "runs/pretrained").rankings[0]
    assert tuned.name == "flights-1" and tuned.result.ap50 > 0.7 > 0.3 > shipped.result.ap50
    assert list(tuned.result.by_video) == ["flight4"] and tuned.result.targets == 8
    assert (tuned.result.folder / "worst.jpg").exists()
    for picture in ("check/flights/targets.jpg", "flights-1/train_batch.jpg"):
        assert Path("runs", picture).stat().st_size, picture
    assert ElementTree.parse("prelabels-2/cvat/flight5.xml").findall("track/box")


def write_ard100():
    """Two training videos and a test video, whose last frame is empty."""
    corners = "".join(f"<{key}>{{}}</{key}>" for key in ("xmin", "ymin", "xmax", "ymax"))
    target = f"<object><name>Drone</name><bndbox>{corners}</bndbox></object>"
    Path("ARD100").mkdir()
    with zipfile.ZipFile("ARD100/annotations.zip", "w") as labels:
        for seed, video in enumerate(["train_videos/phantom09", "train_videos/phantom10", "test_videos/phantom02"]):
            (path := Path(f"ARD100/{video}.mp4")).parent.mkdir(exist_ok=True)
            write_video(path, panning(4, seed=seed))
            for frame in range(4):
                objects = target.format(*box_at(frame)) if frame < 3 else ""
                name = f"annotations/{path.stem}/{path.stem}_{frame + 1:04d}.xml"
                labels.writestr(name, f"<annotation>{objects}</annotation>")


def yolov5(_, script):
    """Saves one layer of YOLOv5s, with its name and shape, where the script would save them all."""
    torch.save({"model.5.conv.weight": torch.full((256, 128, 3, 3), 0.01)}, re.findall(r"'(.*?)'", script)[-1])


@pytest.mark.slow
def test_the_papers_table_is_made_from_its_maps_training_and_protocol(monkeypatch):
    monkeypatch.setattr(ReportWriter, "save_pictures", lambda *_: None)
    write_ard100()
    small = "--set size=64 --set epochs=1 --set batch=4 --set workers=0"
    edits = {
        "--data ARD100": "--data ARD100 --jobs 1",
        "--recipe paper-640": f"--recipe paper-640 {small}",
        "sweep table2": f"sweep table2 --seeds 1 {small}",
    }
    printed = follow("paper", edits, {"python": yolov5})
    by_hand = yolomg.Run("runs/paper-640")
    assert (by_hand.config.network, by_hand.config.optimizer) == ("paper", "adam") and "Loaded" in printed[3]
    scores = {result.protocol: result for result in map(yolomg.Result.read, by_hand.path.glob("eval/*/result.json"))}
    assert (scores["paper"].frames, scores["strict"].frames, scores["paper"].motion.name) == (3, 4, "paper")
    swept = [path.parents[1] for path in Path("runs/sweeps/table2-ard100").rglob("last.pt")]
    assert any(same_weights(by_hand, other) for other in swept)
    rows = Path("runs/sweeps/table2-ard100/table.md").read_text()
    assert re.search(r"YOLOMG-640 .*0\.78", rows) and re.search(r"YOLOMG-1280 .*0\.85", rows)


def ultralytics(action, *settings):
    """Learns the targets' size from the export's labels, and finds the whitest patch of that size in its pictures."""
    given = dict(setting.split("=") for setting in settings)
    data, out = Path(given["data"]), Path(given["project"], given["name"])
    pictures = sorted((data.parent / yaml.safe_load(data.read_text())[given.get("split", "train")]).glob("*.jpg"))
    (out / "weights").mkdir(parents=True)
    if action == "train":
        shares = np.loadtxt(str(pictures[0].with_suffix(".txt")).replace("images", "labels"))[3:]
        np.savetxt(out / "weights/best.pt", shares * cv2.imread(pictures[0]).shape[1::-1])
        return
    (width, height), results = np.loadtxt(given["model"]).round().astype(int).tolist(), []
    for picture in pictures:
        x, y = cv2.minMaxLoc(cv2.blur(cv2.imread(picture, 0), (width, height), anchor=(0, 0)))[3]
        results.append({"image_id": picture.stem, "category_id": 1, "bbox": [x, y, width, height], "score": 0.9})
    assert given["save_json"] == "True"
    (out / "predictions.json").write_text(json.dumps(results))


def test_another_detector_is_scored_on_the_same_frames_and_ranked(zarr_cache, trained, monkeypatch):
    monkeypatch.setattr(ReportWriter, "save_pictures", lambda *_: None)
    shutil.copytree(zarr_cache, "cache/flights")
    shutil.copytree(trained, "runs/flights-1", ignore=shutil.ignore_patterns("eval"))
    *_, listed = follow("baseline", {}, {"yolo": ultralytics})
    ap50 = {name: float(score) for name, score, _ in map(str.split, listed.splitlines())}
    assert ap50["theirs/test"] == 1 and ap50["runs/flights-1"] > 0.5
    assert len(table("comparison/compare.csv")) == 2 and cv2.imread("comparison/compare.png").any()


def pip(_, *arguments):
    """What it is asked for exists. CI makes the small install for real."""
    wanted, _, extra = arguments[-1].rstrip("]").partition("[")
    assert (ROOT / wanted).exists() and (not extra or f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text())


@pytest.fixture
def camera(monkeypatch):
    """The URL of a local server that sends flight4.mp4 once, as a stream."""
    monkeypatch.setattr("yolomg.video.live.connection.MOST_LAG_SECONDS", 60)  # However slow this machine is.
    monkeypatch.setattr("yolomg.video.live.receiver.RECONNECT_SECONDS", 0.1)
    monkeypatch.setattr("yolomg.video.live.receiver.PAUSE_SECONDS", 0.02)
    write_video(Path("flight4.mp4"), flight(8, 4))
    with av.open("flight4.mp4") as video, av.open(sent := io.BytesIO(), "w", "mpegts") as output:
        stream = output.add_stream_from_template(video.streams.video[0])
        for packet in filter(lambda packet: packet.size, video.demux()):
            packet.stream = stream
            output.mux(packet)

    def serve():
        with listener, listener.accept()[0] as peer:
            peer.sendall(sent.getvalue())

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


def test_exported_weights_follow_a_drone_in_a_file_a_stream_and_pushed_frames(camera, monkeypatch):
    # The run holds the shipped weights, whose export ships too. tests/model runs the exporter, which is slow.
    Path("runs/flights-1/weights").mkdir(parents=True)
    shutil.copy(PRETRAINED, "runs/flights-1/weights/best.pt")
    monkeypatch.setattr("yolomg.model.export.as_onnx", lambda *_: PRETRAINED_ONNX.read_bytes())
    edits = {"rtsp://192.168.1.64/stream1": camera, "VideoCapture(0)": "VideoCapture('flight4.mp4')"}
    without_torch = {"2. Install without PyTorch": lambda: monkeypatch.setitem(sys.modules, "torch", None)}
    *_, reported = follow("deployment", edits, {"pip": pip}, without_torch)
    recorded, live = ([row | {"video": ""} for row in table(f"{out}/detections.csv")] for out in ("rehearsal", "live"))
    assert all(row.pop("time") for row in live)
    assert live == recorded and len(live) >= 3 and {row["track"] for row in live} == {"1"}
    sightings = np.array(re.findall(r"frame (\d+): track 1 at (\d+), (\d+)", reported), int)
    assert len(sightings) >= 3 and all(abs(centre - centre_at(frame)).max() <= 2 for frame, *centre in sightings)
