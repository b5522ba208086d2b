import hashlib
import random
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from factories import build, panning, real, run, texture, write_descriptor, write_pictures

from yolomg.core.errors import InputError
from yolomg.video.files.continuity import seems_shuffled
from yolomg.video.files.ordering import has_gaps, playing_order
from yolomg.video.source import play


def digest(i):
    return hashlib.md5(str(i).encode()).hexdigest()


def at(seconds):
    return datetime(2024, 6, 30, 23, 59, 58) + timedelta(seconds=seconds)


NAMINGS = {
    "unpadded": lambda i: f"frame{i}",
    "mixed case": lambda i: f"{'Frame' if i % 2 else 'frame'}_{i:04d}",
    "hexadecimal letter": lambda i: f"f{i:06d}",
    "tenths": lambda i: f"{i / 10:.1f}",
    "epoch in tenths": lambda i: f"{1718000000.7 + i / 10:.1f}",
    "after a dot": lambda i: f"cam1.{i}",
    "constant ending": lambda i: f"Clip_1_{i}_640x512",
    "label studio": lambda i: f"{digest(i)[:8]}-frame_{i:04d}",
    "label studio, bare": lambda i: f"{digest(i)[:8]}__{i:06d}",
    "random digits": lambda i: f"{int(digest(i)[:6], 16)}_{i}",
    "uuid first": lambda i: f"{uuid.UUID(digest(i))}_{i}",
    "uuid last": lambda i: f"{i}_{uuid.UUID(digest(i))}",
    "hash last": lambda i: f"frame_{i:06d}_{digest(i)[:10]}",
    "hash between": lambda i: f"img_{digest(i)[:10]}_{i:06d}",
    "roboflow": lambda i: f"north_mp4-{i}_jpg.rf.{digest(i)}",
    "both": lambda i: f"{digest(i)[:8]}-{i:04d}_png.rf.{digest(-i)}",
    "epoch": lambda i: f"{1718000000.9 + i * 0.0403}",
    "seconds": lambda i: f"t{i / 20:g}",
    "two decimals": lambda i: f"{i / 25:.2f}",
    "seconds and nanoseconds": lambda i: f"{1718000000 + i // 30}_{i % 30 * 33_333_333}",
    "date and time": lambda i: f"{at(i / 30):%Y-%m-%d_%H-%M-%S.%f}",
    "compact time": lambda i: f"{at(i / 30):%Y%m%d_%H%M%S_%f}"[:-3],
    "dotted time": lambda i: f"{at(i / 30):%Y.%m.%d.%H.%M.%S.%f}",
    "one a second": lambda i: f"{at(i):%Y-%m-%dT%H-%M-%S}",
    "frame within the second": lambda i: f"{at(i // 25):%Y%m%d%H%M%S}-{i % 25:02d}",
    "time and counter": lambda i: f"DJI_{at(i // 25):%Y%m%d%H%M%S}_{i:04d}",
    "counter and time": lambda i: f"{i}_{1718000000 + i // 25}",
}


@pytest.mark.parametrize("count", [6, 130])
@pytest.mark.parametrize("naming", NAMINGS)
def test_names_give_the_true_order(naming, count):
    files = [f"{NAMINGS[naming](i)}.jpg" for i in range(count)]
    assert playing_order(Path(), random.Random(0).sample(files, count)) == files


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("0.jpg 0.tiff 1.jpg 1.tiff", "0.jpg and 0.tiff are the same frame"),
        (" ".join(f"f_{i // 2}_jpg.rf.{digest(i)}.jpg" for i in range(4)), "are the same frame"),
        ("Clip_1_0.png Clip_1_1.png Clip_2_0.png Clip_2_1.png", "Clip_2_0.png seem to be of different clips"),
        ("Clip_1_0.png Clip_1_1.png Clip_2_2.png Clip_2_3.png", "different clips"),
        ("c1.0.png c1.1.png c2.0.png c2.1.png", "different clips"),
        ("v_000001_0.png v_000001_1.png v_000002_0.png v_000002_1.png", "different clips"),
        ("0925_111757_0.png 0925_111757_1.png 0925_124000_0.png 0925_124000_1.png", "different clips"),
        ("0_cam0.png 0_cam1.png 1_cam0.png 1_cam1.png", "different clips"),
        ("north_1.png north_2.png south_1.png", "south_1.png are not named alike"),
        ("1.png 2.png thumbnail.png", "thumbnail.png are not named alike"),
        (" ".join(f"{digest(i)}.png" for i in range(3)), "no numbers"),
    ],
    ids=range(11),
)
def test_a_folder_that_is_not_one_video_is_refused(files, cause):
    with pytest.raises(InputError, match=cause):
        playing_order(Path("clip"), files.split())


def test_the_build_and_check_flag_pictures_that_do_not_follow_one_another():
    write_pictures(Path("whole"), panning(12))
    write_pictures(Path("shuffled"), random.Random(0).sample(panning(40), 12))
    (write_pictures(Path("gaps"), panning(9)) / "0004.png").unlink()
    write_pictures(Path("stills"), [texture(160, 96, seed) for seed in range(6)])
    descriptor, warning = (
        write_descriptor(Path(), videos="*", labels=None, no_targets=True),
        "of gaps, shuffled, stills do not",
    )
    assert warning in build(descriptor, ".cache") and warning in build(descriptor, ".cache")
    assert warning in run("check", descriptor, "--jobs", 1)


def test_real_footage_is_flagged_only_when_shuffled():
    frames = [
        frame[::4, ::4].copy() for frame, _ in zip(play(real("aerial", "building4.mp4")), range(30), strict=False)
    ]
    assert not seems_shuffled(30, frames.__getitem__)
    assert seems_shuffled(30, random.Random(0).sample(frames, 30).__getitem__)


@pytest.mark.parametrize("pattern", ["{random}_{number}.jpg", "img_{number}_{random}.jpg"])
def test_random_letters_at_either_end_do_not_hide_the_order(pattern):
    randoms = ["zK3qPx7", "Hw92mTs", "a7YtRn0", "Q1vLs8k", "m5XoWg2", "B6jUz4r"]
    names = [pattern.format(random=random, number=number) for number, random in enumerate(randoms)]
    assert playing_order(Path("clip"), names) == names


@pytest.mark.parametrize(
    "name",
    [
        lambda i: f"clip.mp4#t={i / 15:g}",
        lambda i: f"clip.mp4#t={i / 10:g}",
        lambda i: f"clip_00m{i // 25:02d}s{i % 25 * 40:03d}",
        lambda i: f"{random.Random(i).getrandbits(16):04x}_{i}",
        lambda i: f"{random.Random(i).getrandbits(30)}_{5 * i}",
    ],
    ids=range(5),
)
def test_times_in_the_video_and_short_or_numeric_prefixes_give_the_order(name):
    names = [f"{name(i)}.png" for i in range(60)]
    assert playing_order(Path("clip"), names) == names


def test_a_counter_that_began_again_is_flagged():
    assert has_gaps([f"DSC_{number:04d}" for number in (*range(1, 50), *range(9950, 10000))])
    assert not has_gaps([f"DSC_{number:04d}" for number in range(1, 1000)])


@pytest.mark.parametrize("day", ["%d-%m-%Y", "%d.%m.%Y", "%d%m%Y", "%d-%m-%y", "%d%m%y", "%m-%d-%Y", "%y-%m-%d"])
@pytest.mark.parametrize("time", ["_%H-%M-%S.%f", "_%H%M%S_%f"])
@pytest.mark.parametrize("month", [1, 12])
def test_dates_give_the_order_across_the_end_of_a_month_or_year(day, time, month):
    start = datetime(2024, month, 31, 23, 59, 58)
    files = [f"cam_{start + timedelta(seconds=i / 5):{day}{time}}.jpg" for i in range(20)]
    assert playing_order(Path(), files[::-1]) == files


def test_dates_whose_order_is_in_doubt_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        playing_order(Path(), ["01-02-2024_120000.jpg", "02-01-2024_120000.jpg"])
