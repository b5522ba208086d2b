"""Each kind of recording that cameras make. The ffmpeg command, or a known geometry, gives the answer."""

import csv
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from factories import box_at, build, contents, panning, run, texture, write_descriptor, write_pictures
from playback import X264, assert_plays_as, encode, ffmpeg, filmed

import yolomg
from yolomg.core.boxes import centres
from yolomg.core.errors import InputError
from yolomg.preprocess.probe import probing
from yolomg.samples.config import SampleConfig
from yolomg.samples.crops import CropSampler
from yolomg.samples.sampler import TrainingSource
from yolomg.video.search import search_folder
from yolomg.video.source import pictures_in, play, probe, read_frames, recordings_in, scan

pytestmark = pytest.mark.usefixtures("blank_plots")


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_a_card_gives_its_videos_by_their_paths_and_lists_the_rest():
    videos = ["DCIM/100MEDIA/DJI_0001.MP4", "DCIM/101MEDIA/DJI_0001.MP4", "a.h264", "a.mp4", "day 2/b.DAV"]
    others = ["DCIM/100MEDIA/DJI_0001.LRF", "DCIM/100MEDIA/DJI_0002.JPG", "GL010001.LRV", "notes.txt"]
    touch(*(f"card/{name}" for name in [*videos, *others, "DCIM/102MEDIA/DJI_0003.JPG", "DCIM/102MEDIA/DJI_0004.JPG"]))
    touch("card/.Trashes/x.mp4", "card/old/summary.json", "card/old/detections.csv", "card/old/videos/a.mp4")
    write_pictures(Path("card/MOT/seq/img1"), panning(3))
    write_pictures(Path("card/holiday"), [texture(64, 64, seed) for seed in range(6)], "IMG_{:04d}.jpg")
    write_pictures(Path("card/lapse"), panning(6), "IMG_{:04d}.jpg")
    Path("card/day 2/loop").symlink_to("..")
    card = search_folder(Path("card"))
    names = ["DCIM/100MEDIA/DJI_0001", "DCIM/101MEDIA/DJI_0001", "MOT/seq", "a", "a.h264", "day 2/b", "lapse"]
    assert list(card.videos) == names and card.videos["a"].suffix == ".mp4"
    left_out = {str(path.relative_to("card")) for paths in card.left_out.values() for path in paths}
    assert left_out == {*others, "DCIM/102MEDIA", "old", "holiday"}
    touch("card/DCIM/102MEDIA/DJI_0001.MP4")
    assert card.videos.items() < search_folder(Path("card")).videos.items()


@pytest.mark.parametrize("form", ["csv", "mot", "yolo", "coco"])
def test_names_with_folders_go_from_results_to_a_cache_and_its_export(form):
    for seed, name in enumerate(("card/1/a", "card/2/a")):
        write_pictures(Path(name), panning(3, 64, 48, seed))
    touch("card/notes.txt")
    saves = ["--save", form] * (form != "csv")
    assert "notes.txt" in run("predict", "card", "--out", "out", "--no-link", "--confidence", 0, *saves)
    path = {"csv": "out/detections.csv", "mot": "out/mot/{path}.txt", "yolo": "out/yolo/{path}"}.get(form)
    labels, splits = {"format": form, "path": path or "out/detections.json"}, {"test": ["1/a", "2/a"]}
    assert "notes.txt" in build(write_descriptor(Path(), videos="card/{path}", labels=labels, splits=splits), "cache")
    cache, rows = yolomg.open_cache("cache"), list(csv.DictReader(Path("out/detections.csv").read_text().splitlines()))
    assert list(cache) == ["1/a", "2/a"] and cache.layout.version == 3 and "is sound" in run("cache", "verify", "cache")
    assert len(cache["2/a"].labels.targets()) == sum(row["video"] == "2/a" for row in rows) > 0
    run("cache", "export", "cache", "export", "--format", "yolo")
    assert len(list(Path("export/images/test").iterdir())) == 6


RAW = {
    "a.h264": X264,
    "a.mjpeg": "-c:v mjpeg -q:v 2 -pix_fmt yuvj420p -f mjpeg",
    "a.flv": X264,
    "a.3gp": X264,
    "a.mxf": "-c:v mpeg2video -q:v 2",
}


@pytest.mark.parametrize("name", RAW)
def test_a_recorders_file_is_read_whole_at_its_own_rate(name):
    Path("day").mkdir()
    path = encode(f"day/{name}", RAW[name], 12)
    build("day", "cache", "--lossless")
    clip = yolomg.open_cache("cache")["a"]
    assert_plays_as(path, [clip.frame(i) for i in clip.stored])
    assert clip.record.fps == (25 if "mjpeg" in name else 30) and not clip.reading


def test_both_lenses_are_read_and_a_thumbnail_is_not():
    lenses = [panning(5, seed=seed) for seed in (0, 1)]
    cv2.imwrite("cover.jpg", texture(64, 64))
    inputs = [part for n, frames in enumerate(lenses) for part in ("-i", filmed(frames, f"{n}.mp4"))]
    words = "-i cover.jpg -map 0 -map 1 -map 2 -c copy -disposition:v:2 attached_pic two.mp4"
    ffmpeg(*inputs, *words.split())
    assert list(recordings_in(Path("two.mp4"))) == ["", "-track-b"]
    run("predict", "two.mp4", "--out", "out")
    assert list(json.loads(Path("out/summary.json").read_text())["videos"]) == ["two", "two-track-b"]
    Path("gt.txt").write_text("0 1 1 1 9 9 drone\n")
    build(write_descriptor(Path(), videos="two.mp4", labels={"format": "drone-vs-bird", "path": "gt.txt"}), "cache")
    cache = yolomg.open_cache("cache")
    for clip, frames in zip(cache.values(), lenses, strict=True):
        assert np.abs(clip.frame(3).astype(int) - frames[3]).mean() < 8, clip.name
    assert [clip.boxes(0) is None for clip in cache.values()] == [False, True]
    with pytest.warns(UserWarning, match="track=1"):
        assert len(list(yolomg.Detector.load().predict("two.mp4"))) == 5


@pytest.mark.parametrize("first", ["tff", "bff"])
def test_an_interlaced_frame_shows_its_earlier_field(first):
    fields, later = [frame[::2, ::2].repeat(2, 0).repeat(2, 1) for frame in panning(30)[::5]], int(first == "tff")
    woven = np.array(fields[::2])
    woven[:, later::2] = np.array(fields[1::2])[:, later::2]
    marks = f"-vf setfield={first} -flags +ilme+ildct"
    frames = list(play(filmed(woven, "a.mp4", f"{marks} {X264} -crf 5")))
    grey = [
        [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(int) for one in some] for some in (frames, fields[::2], woven)
    ]
    assert np.abs(np.subtract(grey[0], grey[1])).mean() < 0.4 * np.abs(np.subtract(grey[2], grey[1])).mean()
    assert probe(Path("a.mp4")).reading == {"fields": "top" if later else "bottom"}


@pytest.mark.parametrize(("first", "kept"), [("tff", "top"), ("bff", "bottom")])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p"])
def test_interlaced_video_may_have_an_odd_height(first, kept, layout):
    options = f"-vf setfield={first} -flags +ilme+ildct -pix_fmt {layout} -c:v ffv1"
    path = filmed([frame[..., 1] for frame in panning(3, 160, 97)], "a.mkv", options, "gray")
    assert probe(path).reading == {"fields": kept}
    assert_plays_as(path, list(play(path)))


def test_narrow_pixels_are_seen_stretched_and_boxes_stay_in_the_stored_ones(trained):
    filmed(panning(8), "a.mp4", f"-vf scale=80:96,setsar=2 {X264} -crf 10")
    Path("a.txt").write_text("".join(f"{i} 1 {box_at(i)[0] / 2} 30 5 10 drone\n" for i in range(8)))
    build(write_descriptor(Path(), splits={"test": ["a"]}), "cache", "--lossless")
    clip, found = yolomg.open_cache("cache")["a"], list(yolomg.Detector.load(trained).predict("a.mp4", link=False))
    assert (clip.width, clip.aspect) == (80, 2)
    assert np.abs([one.xyxy[0] - clip.boxes(one.frame)[0] for one in found[2:6]]).max() < 3
    assert yolomg.evaluate(trained, cache="cache").ap_centre > 0.7
    config = SampleConfig(scale=1, rotate=0, on_target=1, plant=0, structures=0)
    [box] = CropSampler([TrainingSource([clip], yolomg.MotionStream().recipe)], config, 64)[0].boxes
    assert (box[2:] - box[:2]).tolist() == [10, 10]


@pytest.mark.parametrize("curve", ["smpte2084", "arib-std-b67"])
def test_hdr_comes_back_near_what_it_was_made_from(curve):
    frame = texture(160, 96)
    grey = np.dstack([frame[..., 1]] * 3) // 4 * 3 + frame // 8
    marked = "format=gbrp,setparams=color_primaries=bt709:color_trc=bt709:colorspace=gbr:range=pc"
    to_hdr = f"{marked},zscale=p=bt2020:t={curve}:m=bt2020nc:r=tv:npl=203,format=yuv444p10le"
    path = filmed([grey] * 2, "a.mkv", f"-vf {to_hdr} -color_trc {curve} -colorspace bt2020nc -c:v ffv1")
    with av.open(str(path)) as video:
        plain = next(video.decode()).to_ndarray(format="rgb24")
    shown = next(play(path))
    assert "hdr" in probe(path).reading and np.corrcoef(shown.ravel(), grey.ravel())[0, 1] > 0.99
    if curve == "smpte2084":  # zimg's HLG has no white of a set brightness.
        assert np.abs(shown.astype(int) - grey).mean() < 3 < 15 < np.abs(plain.astype(int) - grey).mean()


def spoil(path, frame):
    """In a way that the ffmpeg command notices, since some rubbish decodes without an error."""
    with av.open(str(path)) as video:
        packet = [packet for packet in video.demux() if packet.size][frame]
    content, middle = path.read_bytes(), packet.pos + packet.size // 2
    for at in range(middle, middle + 40):
        path.write_bytes(content[:at] + b"\xff" * 40 + content[at + 40 :])
        if b"concealing" in subprocess.run(["ffmpeg", "-i", path, "-f", "null", "-"], capture_output=True).stderr:
            return
    pytest.fail("The packet could not be spoilt.")


def shaking(frames):
    """No frame can be foretold from another, so each has a packet that can be spoilt."""
    return [frame ^ texture(160, 96, number) // 8 for number, frame in enumerate(panning(frames))]


@pytest.mark.parametrize("suffix", ["mp4", "ts", "h264", "avi"])
@pytest.mark.parametrize("more", ["-bf 0", "-bf 2", "-bf 2 -x264-params open-gop=1"])
def test_after_damage_frames_go_on_from_a_keyframe_with_their_own_numbers(suffix, more):
    path = filmed(shaking(40), f"a.{suffix}", f"{X264} -crf 10 -g 10 -sc_threshold 0 {more}")
    whole = list(play(path))
    spoil(path, 13)
    pictures = list(pictures_in(path))
    lost = [number for number, picture in enumerate(pictures) if not picture]
    assert len(pictures) == 40 and 10 <= lost[0] <= 15 and lost == list(range(lost[0], 20))
    assert all(np.array_equal(picture.rgb(), whole[number]) for number, picture in enumerate(pictures) if picture)


@pytest.mark.parametrize("suffix", ["ts", "mkv"])
def test_packets_that_vanish_are_counted_by_the_clock(suffix):
    path = filmed(shaking(40), f"a.{suffix}", f"{X264} -crf 10 -g 10 -sc_threshold 0 -bf 0 -cluster_time_limit 300")
    whole, content = list(play(path)), bytearray(path.read_bytes())
    start = len(content) // 3 // 188 * 188
    content[start : start + 188 * 60] = bytes(188 * 60)
    path.write_bytes(content)
    pictures = list(pictures_in(path))
    assert len(pictures) == 40 and not all(pictures) and pictures[-1]
    assert all(np.array_equal(picture.rgb(), whole[number]) for number, picture in enumerate(pictures) if picture)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", f"{X264} -crf 30 -g 10"),
        ("a.m2ts", f"{X264} -crf 30 -g 10 -bf 0"),
        ("a.ts", "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10:pools=1 -pix_fmt yuv420p"),
        ("a.ts", "-c:v mpeg2video -q:v 12 -g 10 -bf 2"),
        ("a.ts", "-vf setpts=N/20/TB -r 20 -c:v mpeg4 -q:v 12 -g 10"),
        ("a.avi", "-c:v mpeg4 -q:v 6 -g 10"),
    ],
)
def test_no_zeroed_sector_renumbers_the_frames_of_a_low_rate_file(name, options):
    path = filmed(panning(50), name, options)
    whole, content = list(play(path)), path.read_bytes()
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    for start in range(starts[1] // 512 * 512 + 512, starts[35], 512):
        path.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
        pictures = list(pictures_in(path))
        assert len(pictures) == 50 and np.array_equal(pictures[-1].rgb(), whole[-1]), start


def test_a_transport_stream_whose_start_is_damaged_is_refused_and_one_that_was_split_is_not():
    content = filmed(panning(30), "a.ts", f"{X264} -g 10 -sc_threshold 0").read_bytes()
    Path("split.ts").write_bytes(content[1000:])
    assert probe(Path("split.ts")).frames == 20 and not probe(Path("split.ts")).reading
    Path("a.ts").write_bytes(content[:512] + bytes(512) + content[1024:])
    with pytest.raises(InputError, match="cannot be numbered"):
        probe(Path("a.ts"))


def test_a_transport_stream_is_refused_where_its_uneven_timestamps_cannot_count_the_lost_frames():
    uneven = "-vf settb=1/90000,setpts=N*3000+1400*mod(N\\,2) -vsync passthrough -enc_time_base 1/90000"
    path = filmed(panning(40), "a.ts", f"{uneven} {X264} -crf 30 -g 10 -bf 0")
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    content = path.read_bytes()
    path.write_bytes(content[: starts[13]] + bytes(starts[18] - starts[13]) + content[starts[18] :])
    with pytest.raises(InputError, match="timestamps are uneven"):
        list(pictures_in(path))


def test_a_matroska_file_whose_first_keyframe_is_overwritten_keeps_its_later_numbers():
    path = filmed(panning(30), "a.mkv", f"{X264} -g 10 -sc_threshold 0")
    whole, content = list(play(path)), path.read_bytes()
    with av.open(path) as container:
        first = next(container.demux(video=0))
    path.write_bytes(content[: first.pos + 8] + bytes(first.size - 8) + content[first.pos + first.size :])
    pictures = list(pictures_in(path))
    assert pictures[:10] == [None] * 10 and np.array_equal(pictures[10].rgb(), whole[10])


@pytest.mark.parametrize(("name", "options"), [("a.dv", "-pix_fmt yuv420p"), ("a.ts", "-c:v mpeg4")])
def test_the_frame_rate_is_right_where_ffmpeg_has_no_true_average(name, options):
    ffmpeg(*f"-f lavfi -i testsrc=720x576:25:d=0.2 {options} {name}".split())
    assert probe(Path(name)).fps == 25


@pytest.mark.parametrize("suffix", ["ts", "avi"])
def test_frames_that_the_camera_dropped_are_no_damage(suffix):
    path = encode(f"a.{suffix}", f"-vf select=mod(n\\,7)*mod(n\\,5) -vsync passthrough {X264} -bf 0 -g 4", 30)
    assert not probe(path).reading
    assert_plays_as(path, list(play(path)))


def test_video_with_indexed_colours_keeps_them_when_it_is_entered_midway():
    path = encode("a.avi", "-c:v rawvideo -pix_fmt pal8", 8)
    whole = list(play(path))
    assert_plays_as(path, whole)
    [(_, frame)] = read_frames(path, probe(path), [5])
    assert np.array_equal(frame, whole[5])


def test_video_that_was_copied_into_an_avi_keeps_its_rate():
    ffmpeg("-i", encode("a.mp4", X264, 30), "-c", "copy", path := Path("a.avi"))
    timeline = scan(path, probe(path))
    assert (timeline.frames, timeline.fps, timeline.seconds) == (30, 30, [])


X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10:min-keyint=10 -pix_fmt yuv420p"
IN_TENS = f"{X264} -crf 10 -g 10 -sc_threshold 0"
WIPED = [
    *((suffix, IN_TENS, packet) for suffix in ("mp4", "mkv", "flv") for packet in (1, 13, 20)),
    *(("mp4", IN_TENS, 0), ("mkv", IN_TENS, 0), ("ts", f"{IN_TENS} -bf 0", 29), ("mp4", X265, 20)),
    ("mxf", "-r 30 -c:v mpeg2video -q:v 3 -g 10 -bf 2", 13),
]


@pytest.mark.parametrize(("suffix", "options", "packet"), WIPED)
def test_a_packet_that_is_wiped_with_its_header_renumbers_no_frame(suffix, options, packet):
    whole = list(play(path := filmed(shaking(40), f"a.{suffix}", options)))
    with av.open(path) as container:
        start, size = [(one.pos, one.size) for one in container.demux(video=0) if one.size][packet]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(min(size, 2000)))
    pictures = list(pictures_in(path))
    assert len(pictures) == 40 and not all(pictures) and pictures[-1]
    assert all(np.array_equal(picture.rgb(), whole[number]) for number, picture in enumerate(pictures) if picture)


def test_a_stray_picture_hides_no_folder_of_frames():
    for name in ("a", "b"):
        write_pictures(Path("frames", name), panning(6))
    touch("frames/cover.jpg")
    assert list(search_folder(Path("frames")).videos) == ["a", "b"]


def test_stray_entries_on_a_card_cost_no_video():
    touch("card/a.mp4", "card/A.MP4", "card/ .mp4", "card/x/20240501_120000.jpg", "card/x/20240502_130000.jpg")
    os.mkfifo("card/b.mp4")
    card = search_folder(Path("card"))
    assert sorted(map(str.casefold, card.videos)) == ["a", "a.mp4"] and sum(map(len, card.left_out.values())) == 3


KEPT = [*range(13), *range(20, 80)]


@pytest.fixture
def damaged():
    """Returns the descriptor of `a.mp4`, of whose 80 frames only those in `KEPT` can be decoded."""
    spoil(filmed(shaking(80), "a.mp4", f"{X264} -crf 10 -g 10 -sc_threshold 0 -bf 0"), 13)
    Path("a.txt").write_text("".join(f"{i} 1 {box_at(i)[0]} 30 10 10 drone\n" for i in range(80)))
    return write_descriptor(Path(), splits={"test": ["a"]})


@pytest.mark.parametrize("shares", [1, 2])
def test_a_cache_holds_no_damaged_frame(damaged, trained, shares):
    said = [build(damaged, "cache", "--lossless", "--shard", f"{share}/{shares}") for share in range(shares)[::-1]]
    clip = yolomg.open_cache("cache")["a"]
    assert "13 to 19 are lost" in said[-1] and list(clip.stored) == clip.labelled().tolist() == KEPT
    with pytest.raises(IndexError, match="damaged"):
        clip.frame(13)
    assert "Nothing to build" in build(damaged, "cache")
    assert yolomg.evaluate(trained, cache="cache", link=True).frames == len(KEPT)


def test_predict_tells_of_damaged_frames_and_goes_on_after_them(damaged, trained):
    assert "13 to 19 are lost" in run("predict", trained, "a.mp4", "--out", "out", "--save", "clips", ok=False)
    assert json.loads(Path("out/summary.json").read_text())["videos"]["a"]["lost"] == [[13, 20]]
    with pytest.warns(UserWarning, match="13 to 19"):
        assert [found.frame for found in yolomg.Detector.load(trained).predict("a.mp4")] == KEPT


RETIMED = {"fourfold": [i - i % 4 for i in range(24)], "frozen": [8 if 8 < i < 16 else i for i in range(24)]}


@pytest.mark.parametrize("kind", RETIMED)
@pytest.mark.parametrize("as_pictures", [False, True])
def test_repeated_frames_get_their_originals_boxes_and_are_stored_as_they_are(kind, as_pictures):
    shown, film = RETIMED[kind], [texture(208, 96)[:, 2 * i : 2 * i + 160].copy() for i in range(24)]
    for i, frame in enumerate(film):
        frame[:60] = 190
        frame[33:37, 40 + 2 * i : 50 + 2 * i] = 30
    frames = [film[i] for i in shown]
    video = write_pictures(Path("a"), frames) if as_pictures else filmed(frames, "a.mp4")
    Path("a.txt").write_text("".join(f"{i} 1 {40 + 2 * n} 33 10 4 drone\n" for i, n in enumerate(shown)))
    build(write_descriptor(Path(), videos=video.name, splits={"test": ["a"]}), "cache", "--lossless")
    clip = yolomg.open_cache("cache")["a"]
    streamed = list(yolomg.MotionStream().maps(play(video)))
    assert not clip.reading and np.array_equal([one.map for one in streamed], [clip.motion(i) for i in range(24)])
    found = list(yolomg.Detector.load().predict(video, confidence=0))
    assert [one.frame for one in found] == list(range(24))
    assert all(np.array_equal(found[i].xyxy, found[shown[i]].xyxy) for i in range(4, 24))
    assert np.median([abs(centres(found[i].xyxy[0])[0] - 45 - 2 * shown[i]) for i in range(4, 24)]) < 2
    run("eval", "pretrained", "--cache", "cache", "--link", "--out", "report")
    saved = json.loads(Path("report/predictions.json").read_text())
    scores = np.concatenate([one.confidence for one in found])
    assert [entry["score"] for entry in saved] == pytest.approx(scores[scores >= 0.001])  # `eval` keeps no fainter box.
    assert f"{sum(i != shown[i] for i in range(4, 24))} frames repeat" in run("predict", video, "--out", "out")


@pytest.mark.parametrize(
    "guess", [{"palette": "jet"}, {"fields": "top"}, {"repeats": [[5, 8]]}], ids=lambda one: next(iter(one))
)
def test_a_cache_keeps_what_an_earlier_release_guessed(monkeypatch, guess):
    heat = [frame[..., 0] for frame in panning(12)]
    filmed([cv2.applyColorMap(one, cv2.COLORMAP_JET)[..., ::-1] for one in heat], "a.mp4")
    with monkeypatch.context() as earlier:
        earlier.setattr(probing, "probe", lambda *where: replace(probe(*where), reading=guess))
        earlier.setattr(probing, "READER_VERSION", 4)
        build("a.mp4", "cache")
        build("a.mp4", "both", "--set", "step=1")
    arrays = contents(yolomg.open_cache("cache")["a"].maps.folder.parent)
    assert "Nothing to build" in build("a.mp4", "cache")
    Path("a.mp4").rename("b.mp4")
    build("b.mp4", "cache", "--set", "step=1")
    clip, expected = yolomg.open_cache("cache", "default-step1")["b"], yolomg.open_cache("both")["a"]
    assert clip.reading == guess and arrays.items() < contents(clip.maps.folder.parent).items()
    assert all(np.array_equal(clip.motion(i), expected.motion(i)) for i in range(12))
    if "palette" in guess:
        assert np.corrcoef(clip.frame(3)[..., 0].ravel(), heat[3].ravel())[0, 1] > 0.95


def test_a_cache_keeps_the_times_of_a_variable_rate():
    path = encode("a.mkv", f"-vf setpts=(N+N*N/40)/30/TB -vsync vfr {X264}", 20)
    build(path, "cache")
    clip = yolomg.open_cache("cache")["a"]
    times = [found.seconds for found in yolomg.Detector.load().predict(path)]
    assert [clip.seconds(i) for i in range(20)] == pytest.approx(times) and times[-1] > 0.9
