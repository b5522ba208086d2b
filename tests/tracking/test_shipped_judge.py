"""What the shipped weights make of flights whose truth is known, and what `predict` says of the birds among them."""

import json
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from factories import ROOT, real, run, texture
from sites import quadcopter

import yolomg
from yolomg.core.boxes import centres
from yolomg.demo.footage import write_video
from yolomg.video.source import play


def sliding_ground(frames, darkest):
    world = cv2.GaussianBlur(texture(256 + 3 * frames, 160), (0, 0), 6) // 2 + darkest
    return (world[:, 3 * number :][:, :256].copy() for number in range(frames))


@pytest.mark.parametrize(("darkest", "shade"), [(140, 30), (30, 245)], ids=["dark", "white"])
def test_a_drone_that_a_gimbal_holds_within_a_pixel_is_reported(darkest, shade):
    grounds = enumerate(sliding_ground(45, darkest))
    frames = (quadcopter(frame, 128 + 0.8 * np.sin(i / 7), 80 + 0.8 * np.cos(i / 9), shade) for i, frame in grounds)
    assert sum(len(found.xyxy) == 1 for found in yolomg.Detector.load().predict(frames)) >= 35


@pytest.mark.parametrize("sign", ["m", "+"])
def test_burnt_in_text_a_sign_and_a_horizons_dashes_are_not_reported(sign):
    def with_marks(number, frame):
        horizon = 110 + round(20 * np.sin(number / 8))
        ink = np.zeros_like(frame)
        for text, at in (f"ALT {41 + number}m", (20, 25)), (sign, (118, 60)), ("-  -  -", (70, horizon)):
            cv2.putText(ink, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255))
        is_outlined = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))) > 127
        frame[is_outlined] = ink[is_outlined]
        return frame

    write_video(Path("display.mp4"), [with_marks(*numbered) for numbered in enumerate(sliding_ground(45, 60))])
    assert not any(len(found.xyxy) for found in yolomg.Detector.load().predict("display.mp4"))


def test_predict_ends_by_saying_how_many_tracks_it_took_for_birds():
    frames = np.full((50, 128, 192, 3), 190, np.uint8)
    for number, frame in enumerate(frames):
        x, lift = 20 + 3 * number, round(6 * np.sin(number))
        cv2.polylines(frame, [np.array([(x - 8, 90 + lift), (x, 90), (x + 8, 90 + lift)])], False, (30,) * 3, 2)
        quadcopter(frame, x, 35, 30)
    write_video(Path("both.mp4"), list(frames))
    last_line = run("predict", "both.mp4", "--out", "out").strip().splitlines()[-1]
    summary = json.loads(Path("out/summary.json").read_text())
    assert last_line.startswith("1 track(s) were taken for birds") and "--birds" in last_line
    assert summary["birds"] == last_line
    assert (summary["videos"]["both"]["bird_tracks"], summary["videos"]["both"]["tracks"]) == (1, 1)


def test_a_classifier_that_was_stored_without_an_evidence_model_takes_the_shipped_one():
    earlier, shipped = (yolomg.Detector.load(one) for one in (ROOT / "tests/fixtures/v3.pt", "pretrained"))
    ours, theirs = (detector.config().tracker.classifier for detector in (earlier, shipped))
    assert ours.own_evidence is None and ours.evidence.model_dump() == theirs.evidence.model_dump()
    assert len(list(earlier.predict(sliding_ground(12, 60), confidence=0))) == 12


@pytest.mark.slow
def test_the_dark_flying_wing_of_nps_is_reported():
    write_video(Path("nps.mp4"), list(islice(play(real("nps-sample/videos/Clip_1.mp4")), 180)))
    rows = [line.split(",") for line in real("nps-sample/labels/Clip_1.txt").read_text().splitlines()]
    labels = {int(row[0]): centres(np.array(row[2:6], float)) for row in rows if row[2:]}
    results = [found for found in yolomg.Detector.load().predict("nps.mp4") if found.frame in labels]
    hits = [(np.hypot(*(centres(found.xyxy) - labels[found.frame]).T) < 8).any() for found in results]
    assert np.mean(hits) > 0.9
