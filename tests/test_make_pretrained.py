"""`make pretrained` runs from end to end, on generated stand-ins for the real sets."""

import subprocess
import sys
from pathlib import Path

import pytest
from factories import write_descriptor

import yolomg
from yolomg.demo.footage import DESCRIPTOR, write_scene, write_video
from yolomg.demo.scene import film

ROOT = Path(__file__).parents[1]
LEARNT = ["halmstad", "halmstad-ir", "points"]
ONLY_SCORED = ["nps-sample", "henan", "chase", "fl-drones", "anti-uav", "multi-uav", "ard100-sample"]
UNLABELLED = {
    "aerial": ["boat"],
    "backgrounds": ["S0310", "group2", "wakeboard7"],
    "birds": ["gull", "soaring", "flock"],
    "ground": ["road", "square"],
    "traffic": ["interchange"],
    "aircraft/videos": ["plane"],
}


def write_stand_ins(data):
    scenes = (film(seed, 12, 256, 192) for seed in range(100))
    for name in LEARNT + ONLY_SCORED:
        (data / name).mkdir(parents=True)
        splits = {split: [split] for split in (("train", "val", "test") if name in LEARNT else ("test",))}
        for video in splits:
            write_scene(data / name, video, next(scenes))
        write_descriptor(data / name, **DESCRIPTOR, name=name, splits=splits)
    for folder, videos in UNLABELLED.items():
        (data / folder).mkdir(parents=True)
        for video in videos:
            write_video(data / folder / f"{video}.mp4", [frame for frame, _ in next(scenes)])
    (data / "aircraft/labels").mkdir()
    (data / "aircraft/labels/plane.txt").write_text("".join(f"{n} 1 40 40 12 8 airplane\n" for n in range(12)))


@pytest.mark.slow
def test_make_pretrained_makes_weights_that_judge_tracks_and_a_table_of_every_set(monkeypatch):
    write_stand_ins(Path("footage"))
    Path("train").symlink_to(ROOT / "train")
    monkeypatch.setenv("YOLOMG_CACHE", "cache")
    settings = "SET=init=pretrained epochs=0.5 workers=0 val_frames=4"
    command = ["make", "-f", ROOT / "Makefile", "-o", "install", "pretrained", f"ENV={sys.prefix}", "DATA=footage"]
    done = subprocess.run([*command, "JOBS=1", "TRIAL=1", settings], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    table = Path("runs/retrained/left-out.txt").read_text()
    assert [name for name in [*LEARNT, *ONLY_SCORED, "backgrounds", "birds", "traffic"] if name not in table] == []
    results = list(yolomg.Detector.load("runs/retrained").predict("footage/henan/test.mp4", confidence=0))
    assert any(len(found.track_id) for found in results)
