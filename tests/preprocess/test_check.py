from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from factories import BRIEFLY, add_video, build, real, run, write_descriptor, write_times

import yolomg
from yolomg.preprocess.check.counts import size_shares
from yolomg.preprocess.check.timing import judge_clip


def shifted(labels, offset):
    kept = (labels.frame + offset >= 0) & (labels.frame + offset < len(labels.labelled))
    return replace(labels, frame=labels.frame[kept] + offset, xyxy=labels.xyxy[kept], class_id=labels.class_id[kept])


def test_sizes_fall_into_the_papers_bins():
    assert size_shares(np.array([100, 144, 145, 400, 1024, 1025, 9000, 9000])).tolist() == [0.25, 0.25, 0.125, 0.375]


def test_check_reports_clean_labels_without_a_cache(dataset):
    output = run("check", dataset, "--jobs", 1)
    assert "WARNING" not in output and "confirms the labels' timing in 3 video(s)" in output
    assert "train 1 of 1 70 70 0 0 70 0 0" in [" ".join(line.split()) for line in output.splitlines()]
    assert {path.name for path in Path("runs/check/toy").iterdir()} == {"sizes.png", "targets.jpg"}
    assert not Path("cache").exists()


def shift_labels(dataset, offset):
    """Moves the labels of the video a by so many frames, and returns the warning that this deserves."""
    labels = dataset.parent / "a.txt"
    rows = [line.split(" ", 1) for line in labels.read_text().splitlines()[2:-2]]
    labels.write_text("".join(f"{int(frame) + offset} {rest}\n" for frame, rest in rows))
    return f"in a, the motion of frame i sits better under the boxes of frame i{offset:+d}"


@pytest.mark.parametrize("offset", [-2, -1, 1, 2])
def test_check_reports_an_offset_without_a_cache(own_dataset, offset, blank_plots):
    assert shift_labels(own_dataset, offset) in run("check", own_dataset, "--jobs", 1)


@pytest.mark.parametrize("offset", [-2, 1])
def test_check_and_training_report_an_offset_from_a_cache_and_leave_that_alone(own_dataset, offset, blank_plots):
    finding = shift_labels(own_dataset, offset)
    run("motionmaps", own_dataset, "--jobs", 1)
    before = write_times(Path("cache"))
    assert finding in run("check", own_dataset, "--jobs", 1)
    assert finding in run("train", *BRIEFLY)
    assert write_times(Path("cache")) == before


def test_swapped_axes_are_reported(blank_plots):
    add_video(Path(), "a", 20, width=160, height=160)
    rows = [line.split() for line in Path("a.txt").read_text().splitlines()]
    Path("a.txt").write_text("".join(f"{row[0]} 1 {row[3]} {row[2]} 10 10 drone\n" for row in rows))
    assert "x and y swapped" in run("check", write_descriptor(Path()), "--jobs", 1)


@pytest.mark.parametrize("video", ["phantom05", "V_DRONE_005", "V_DRONE_015", "V_DRONE_055"])
def test_a_planted_offset_is_found_in_real_footage_and_clean_labels_are_not_flagged(video):
    if video == "phantom05":
        build(real("ard100-sample", "dataset.yaml"), "cache")
    else:
        labels = {"format": "drone-vs-bird", "path": "labels/{video}.txt"}
        build(
            write_descriptor(Path(), videos=f"videos/{video}.mp4", labels=labels), "cache", "--data", real("halmstad")
        )
    clip = yolomg.open_cache("cache")[video]
    findings = [judge_clip(clip, shifted(clip.labels, offset), 2) for offset in (-1, 0, 1)]
    assert findings == [(-1, False), (0, False), (1, False)]
