"""Frame i is the i-th frame played. The ffmpeg command is the independent decoder."""

import os
from pathlib import Path

import numpy as np
import pytest
from factories import build, panning, real, run, texture, write_pictures
from PIL import Image
from playback import X264, assert_plays_as, encode, ffmpeg

import yolomg
from yolomg.core.errors import InputError
from yolomg.demo.footage import write_video
from yolomg.video.source import probe, read_frames

KINDS = {
    "plain.mp4": X264,
    "UPPER CASE å.MOV": X264,
    "open-gop.mp4": f"{X264} -x264-params open-gop=1",
    "refresh.mp4": "-c:v libx264 -preset veryfast -pix_fmt yuv420p -g 20 -intra-refresh 1",
    "variable.mkv": f"-vf setpts=(N+N*N/40)/30/TB -vsync vfr {X264}",
    "variable.mp4": f"-vf setpts=(N+N*N/40)/30/TB -vsync vfr {X264}",
    "b-frames.avi": X264,
    "mpeg4.AVI": "-c:v mpeg4 -q:v 3 -g 20",
    "mjpeg.avi": "-c:v mjpeg -pix_fmt yuvj420p",
    "hevc.mkv": "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -x265-params keyint=20:log-level=none",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -pix_fmt yuv420p -g 20",
    "camcorder.mts": f"{X264} -f mpegts",
    "old.mpg": "-c:v mpeg2video -q:v 3 -g 15 -bf 2",
}
REAL = (
    "av1_video.mkv bt709_full_range.mp4 discard_first_keyframe.mp4 h265_10bits.mp4 h265_video.mp4 "
    "nasa_13013_rotated.mp4 test_non_zero_start.mp4 testsrc2_odd_height_and_width_vp9.mp4"
)


@pytest.mark.parametrize("name", KINDS)
def test_any_start_gives_the_frames_that_are_played(name):
    path = encode(name, KINDS[name])
    timeline = probe(path)
    whole = [frame for _, frame in read_frames(path, timeline, range(timeline.frames))]
    assert_plays_as(path, whole)
    for numbers in ([19, 20, 21], [39], [3, 64, 69], [45, 46], [69]):
        assert all(np.array_equal(frame, whole[n]) for n, frame in read_frames(path, timeline, numbers)), numbers


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.mp4"])
def test_metadata_that_is_not_utf_8_is_no_obstacle(name):
    title = os.fsdecode("Caméra".encode("latin-1"))
    path = encode(name, f"{X264} -metadata title={title} -metadata:s:v title={title}", 5)
    assert b"Cam\xe9ra" in path.read_bytes()
    assert_plays_as(path, [frame for _, frame in read_frames(path, probe(path), range(5))])


def test_an_edit_list_hides_frames():
    ffmpeg("-ss", 0.25, "-i", encode("whole.mp4", X264), "-c", "copy", "trimmed.mp4")
    timeline = probe(Path("trimmed.mp4"))
    assert timeline.frames == 62
    assert_plays_as("trimmed.mp4", [frame for _, frame in read_frames(Path("trimmed.mp4"), timeline, range(62))])


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_real_awkward_files_give_an_independent_decoders_frames(jobs):
    run("motionmaps", real("videos"), "--cache", "cache", "--jobs", jobs, "--lossless")
    cache = yolomg.open_cache("cache")
    assert len(cache) == len(REAL.split())
    for name in REAL.split():
        clip = cache[Path(name).stem]
        assert_plays_as(real("videos", name), [clip.frame(i) for i in clip.stored])
    assert cache["nasa_13013_rotated"].frame(0).shape == (480, 270, 3)


@pytest.mark.parametrize("share", [0.5, 0.97])
@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", ""), ("a.mp4", "-movflags faststart"), ("a.mkv", ""), ("a.avi", "")]
)
def test_a_cut_off_file_is_reported_and_not_cached(name, options, share):
    path = encode(name, f"{X264} {options}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    output = build(path, "cache", ok=False)
    assert name in output and ("cut off" in output or "damaged" in output or "no video" in output)
    assert not Path("cache").exists()


def test_a_folder_may_mix_4k_odd_sizes_single_frames_and_hidden_files():
    Path("lab").mkdir()
    write_video(Path("lab/4k.MP4"), [texture(3840, 2160)] * 3, preset="ultrafast")
    write_video(Path("lab/één frame.mp4"), panning(1))
    write_pictures(Path("lab/odd"), panning(4, 161, 97))
    for junk in ("._4k.MP4", "notes.txt", "odd/._0001.png"):
        Path("lab", junk).write_bytes(b"\0\5\26\7")
    build("lab", "cache")
    shapes = {name: (len(clip), clip.motion(0).shape) for name, clip in yolomg.open_cache("cache").items()}
    assert shapes == {"4k": (3, (2160, 3840)), "één frame": (1, (96, 160)), "odd": (4, (97, 161))}


def test_frame_folders_sort_by_number():
    frames = panning(12)
    build(write_pictures(Path("clip"), frames, "frame{}.PNG"), "cache", "--lossless")
    clip = yolomg.open_cache("cache")["clip"]
    assert all(np.array_equal(clip.frame(i), frames[i]) for i in range(12))


@pytest.mark.parametrize(("fault", "cause"), [("cut", "not a readable picture"), ("size", "one size each")])
def test_a_bad_picture_fails_its_folder(fault, cause):
    picture = write_pictures(Path("clip"), panning(4), "{}.jpg") / "2.jpg"
    if fault == "cut":
        picture.write_bytes(picture.read_bytes()[:2000])
    else:
        Image.new("RGB", (64, 64)).save(picture)
    assert cause in build("clip", "cache", ok=False)


def test_a_frame_past_the_size_limit_is_refused():
    Path("clip").mkdir()
    Image.new("L", (9000, 20)).save("clip/0.png")
    with pytest.raises(InputError, match="limits of 16 to 8192"):
        probe(Path("clip"))


def test_a_playlist_is_not_followed():
    write_video(Path("real.mp4"), panning(3))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="not a video"):
        probe(Path("list.mp4"))
