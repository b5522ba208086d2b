"""Mirrored, spliced, cut and thermal footage. The ffmpeg command is the independent decoder."""

import struct
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from factories import build, panning
from PIL import Image
from playback import X264, assert_plays_as, encode, ffmpeg

import yolomg
from yolomg.core.errors import InputError
from yolomg.demo.footage import write_video
from yolomg.video.pixels.pictures import pictures_of
from yolomg.video.source import play, probe, read_frames

OPEN_GOP = f"{X264} -x264-params open-gop=1:keyint=18:scenecut=0:bframes=3:b-adapt=0"


def as_rgb(film):
    return (picture.rgb() for picture in pictures_of(film))


def every_frame(path):
    """Read whole, played and read from the middle, which must all agree."""
    timeline = probe(path)
    frames = [frame for _, frame in read_frames(path, timeline, range(timeline.frames))]
    assert np.array_equal(frames, list(play(path)))
    assert np.array_equal(next(read_frames(path, timeline, [len(frames) - 2]))[1], frames[-2])
    return frames


@pytest.mark.parametrize(
    "matrix", [(-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0), (0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1)]
)
def test_every_turn_and_mirror_is_shown_as_ffmpeg_plays_it(matrix):
    path = Path("a.mp4")
    write_video(path, panning(3))
    content, (a, b, c, d) = bytearray(path.read_bytes()), matrix
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    assert_plays_as(path, every_frame(path))
    assert probe(path).reading == ({"mirrored": True} if a * d < b * c else {})


@pytest.mark.parametrize("how", ["rotate=90", "rotate=180", "flip=horizontal"])
def test_an_orientation_that_only_some_frames_state_holds_for_all(how):
    ffmpeg(
        "-i",
        encode("plain.mp4", X264, 30),
        "-c",
        "copy",
        "-bsf:v",
        f"h264_metadata=display_orientation=insert:{how}",
        "a.mp4",
    )
    frames = every_frame(Path("a.mp4"))
    shown = {"rotate=90": np.rot90, "rotate=180": lambda frame: frame[::-1, ::-1], "flip=horizontal": np.fliplr}[how]
    assert np.array_equal(frames, [shown(frame) for frame in play(Path("plain.mp4"))])
    ffmpeg("-i", "a.mp4", "-frames:v", 1, "first.png")
    assert_plays_as("first.png", frames[:1])


@pytest.mark.parametrize("offsets", [(30, 0), (0, 0), (0, 0.4)], ids=["lower", "again", "running on"])
def test_joined_recordings_keep_every_frame(offsets):
    pieces = [encode(f"{i}.ts", f"{X264} -output_ts_offset {at}", 9 + i) for i, at in enumerate(offsets)]
    Path("a.ts").write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    assert np.array_equal(every_frame(Path("a.ts")), [frame for piece in pieces for frame in play(piece)])
    assert probe(Path("a.ts")).frames == 19


def test_lost_transport_packets_are_still_damage():
    content = encode("a.ts", X264, 30).read_bytes()
    middle = len(content) // 188 // 3 * 188
    Path("a.ts").write_bytes(content[:middle] + content[middle + 3 * 188 :])
    with pytest.raises(InputError, match="damaged"):
        every_frame(Path("a.ts"))


def test_an_open_gop_cut_by_stream_copy_is_sound():
    encode("whole.mp4", OPEN_GOP, 60)
    for name, count in (("cut.mp4", 33), ("cut.mkv", 42)):
        ffmpeg("-ss", 0.9, "-i", "whole.mp4", "-c", "copy", name)
        frames = every_frame(Path(name))
        assert np.array_equal(frames, list(play(Path("whole.mp4")))[-count:]), name


def thermal(frames=12, warmer=200):
    """14-bit counts: a sky that warms towards the horizon, noise, two dead pixels and a drone."""
    rng = np.random.default_rng(0)
    film = (7000 + np.linspace(0, 300, 64)[:, None] + rng.normal(0, 3, (frames, 64, 96))).astype(np.uint16)
    film[:, 5, 5], film[:, 6, 70] = 0, 16383
    for number, frame in enumerate(film):
        frame[20:24, 10 + 4 * number : 14 + 4 * number] += warmer
    return film


def contrast(frame, number):
    return frame[20:24, 10 + 4 * number : 14 + 4 * number].mean() - frame[20:24, 80:].mean()


def save_thermal(kind, film):
    if kind in ("gray16le", "gbrp16le", "yuv444p16le"):
        planes = {"gray16le": [], "gbrp16le": [film] * 2, "yuv444p16le": [np.full_like(film, 1 << 15)] * 2}[kind]
        np.stack([film, *planes], 1).tofile("raw")
        ffmpeg("-f", "rawvideo", "-pix_fmt", kind, "-s", "96x64", "-i", "raw", "-c:v", "ffv1", "clip.mkv")
        return Path("clip.mkv")
    Path("clip").mkdir()
    for number, frame in enumerate(film):
        if kind.endswith("png"):
            cv2.imwrite(f"clip/{number}.png", np.dstack([frame] * 3) if kind == "colour png" else frame)
        else:
            Image.fromarray(frame.astype(kind)).save(f"clip/{number}.tiff")
    return Path("clip")


@pytest.mark.parametrize(
    "kind", ["png", "colour png", ">u2", "int32", "float32", "gray16le", "gbrp16le", "yuv444p16le"]
)
def test_thermal_frames_are_the_same_from_every_source(kind):
    frames = every_frame(save_thermal(kind, thermal()))
    assert np.array_equal(frames, list(as_rgb(thermal())))
    assert all(contrast(frame, number) > 100 for number, frame in enumerate(frames))


def test_the_cache_holds_the_thermal_frames_that_predict_sees():
    build(save_thermal("png", thermal()), "cache", "--lossless")
    clip = yolomg.open_cache("cache")["clip"]
    assert np.array_equal([clip.frame(i) for i in clip.stored], list(play(Path("clip"))))


@pytest.mark.parametrize("scale", [1, 0.04, 1 / 16383], ids=["counts", "kelvin", "shares"])
def test_something_hot_that_comes_later_adds_no_motion(scale):
    film = thermal().astype(np.float32) * scale
    film[0], film[1, :2] = 0, np.nan
    film[11] = film[10]
    film[11, 40:] *= 2
    frames = list(as_rgb(film))
    assert np.array_equal(frames[10][:40], frames[11][:40]) and contrast(frames[10], 10) > 100


def test_an_empty_sky_stays_quiet_and_a_later_drift_keeps_the_drone():
    film = np.random.default_rng(0).normal(7000, 3, (10, 64, 96))
    film[9] += 40
    film[9, 20:24, 46:50] += 200
    frames = list(as_rgb(film))
    assert frames[0].std() < 6 and contrast(frames[9], 9) > 20


@pytest.mark.parametrize(("filler", "kind"), [(0, np.uint16), (65535, np.uint16), (-9999, np.float32)])
def test_a_border_does_not_flatten_a_thermal_scene(filler, kind):
    frame = np.tile(np.linspace(7900, 8100, 80), (60, 1)).astype(kind)
    frame[:4] = filler
    (shown,) = as_rgb([frame])
    assert np.ptp(shown[4:]) > 190


def save_yuv(film, bits, chroma):
    np.concatenate([film, np.full_like(film, chroma)[:, :32]], 1).tofile("raw")
    ffmpeg("-f", "rawvideo", "-pix_fmt", f"yuv420p{bits}le", "-s", "96x64", "-i", "raw", "-c:v", "ffv1", "clip.mkv")
    return Path("clip.mkv")


def test_counts_in_12_bit_yuv_keep_their_contrast():
    film = thermal() // 4
    assert np.array_equal(every_frame(save_yuv(film, 12, 2048)), list(as_rgb(film)))


@pytest.mark.parametrize("kind", ["10 bits", "colour", "wide", "black start"])
def test_other_deep_yuv_is_shown_as_it_is(kind):
    film = thermal() // (16 if kind == "10 bits" else 4)
    if kind == "wide":
        film[:] = np.linspace(256, 3760, 96)
    if kind == "black start":
        film[:8] = 256
    path = save_yuv(film, *{"10 bits": (10, 512), "colour": (12, 2200)}.get(kind, (12, 2048)))
    with av.open(path) as container:
        assert np.array_equal(every_frame(path), [f.to_ndarray(format="rgb24") for f in container.decode(video=0)])
