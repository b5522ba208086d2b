"""A cache that a lab shares changes only for the data folder that it came from, and forgets nothing."""

import os
import re
import shutil
from pathlib import Path

import av
import pytest
from factories import add_video, build, contents, edit_record, panning, run, write_descriptor, write_pictures

import yolomg
from yolomg.preprocess.build import tasks
from yolomg.preprocess.probe import probing
from yolomg.video.files.footage import footage_of

SPLITS = {"train": ["a"], "val": ["b"], "test": ["c"]}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for seed, name in enumerate("abc"):
        add_video(folder, name, 5, seed)
    return folder


@pytest.fixture
def data(videos):
    """The owner's folder, built into `cache`. `copy` is a colleague's."""
    write_descriptor(shutil.copytree(videos, Path("data")), splits={"train": ["a"], "val": ["b"]}, rest="test")
    build("data", "cache")
    shutil.copytree("data", "copy")
    return Path("data")


def remux(source, target):
    """As `ffmpeg -i source -c copy target`."""
    with av.open(str(source)) as reading, av.open(str(target), "w") as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        for packet in reading.demux(video=0):
            if packet.size:
                packet.stream = stream
                writing.mux(packet)


def remux_in_place(folder, name):
    remux(folder / f"{name}.mp4", folder / f"{name}.mkv")
    (folder / f"{name}.mkv").replace(folder / f"{name}.mp4")
    (folder / f"{name}.txt").unlink()


def rename(folder, old, new):
    for suffix in (".mp4", ".txt"):
        (folder / (old + suffix)).replace(folder / (new + suffix))


def meaning():
    cache = yolomg.open_cache("cache")
    return cache.digests(cache), cache.splits


def undo_of(output):
    return re.search(r"restore .*?([0-9a-f]{8})[`.]", output)[1]


def as_version_1(root):
    """The records as that version wrote them. Its arrays are the same."""
    later = ("kept", "dropped", "descriptor", "footage", "reading", "reader")
    for path in [Path(root, "dataset.json"), *Path(root).glob("videos/*/*.json")]:
        edit_record(path, *later, *(["fingerprint"] if path.name == "video.json" else []))
    edit_record(Path(root, "yolomg-cache.json"), format_version=1)


def test_last_weeks_copy_adds_maps_and_names_what_it_did_not_change(data):
    Path("copy/a.txt").write_text("0 1 1 2 3 4 drone\n")
    write_descriptor(Path("copy"), splits={"train": ["a", "c"], "val": ["b"]})
    add_video(Path("copy"), "d", 5, seed=7)
    remux_in_place(Path("copy"), "b")
    before = contents(Path("cache"))
    output = build("copy", "cache", "--recipe", "paper")
    assert before.items() <= contents(Path("cache")).items() and "d" not in yolomg.open_cache("cache")
    assert all(clip.motion(2).any() for clip in yolomg.open_cache("cache", "paper").values())
    for named in ("a (5 to 1 labelled frames", "c from test to train", "new videos: d", "--take-over"):
        assert named in output


def test_an_equal_copy_has_nothing_to_report(data):
    assert "--take-over" not in build("copy", "cache")


def test_a_descriptor_that_only_borrows_the_data_folder_is_not_the_owner(data):
    Path("elsewhere").mkdir()
    before = meaning()
    assert "--take-over" in build(write_descriptor(Path("elsewhere"), splits={"train": ["a", "b", "c"]}), "cache")
    assert meaning() == before


def test_an_unrelated_dataset_of_the_same_name_is_refused(data):
    add_video(Path("other"), "a", 5, seed=9)
    before = contents(Path("cache"))
    output = build(write_descriptor(Path("other")), "cache", ok=False)
    assert "--cache" in output and "--take-over" in output and contents(Path("cache")) == before


def test_bare_videos_join_from_anywhere_but_replace_none(videos):
    build(videos / "a.mp4", "cache")
    before = yolomg.open_cache("cache").digests(["a"])
    add_video(Path("other"), "a", 5, seed=9)
    add_video(Path("other"), "z", 5, seed=8)
    assert "other frames: a" in build("other", "cache")
    cache = yolomg.open_cache("cache")
    assert list(cache) == ["a", "z"] and cache.digests(["a"]) == before and cache["z"].frame(4).any()


def test_the_owner_updates_says_what_changed_and_can_go_back_and_forth(data):
    first = meaning()
    Path("data/a.txt").write_text("0 1 1 2 3 4 drone\n")
    write_descriptor(data, splits={"train": ["a", "c"], "val": ["b"]})
    output = build("data", "cache")
    second = meaning()
    assert "a (5 to 1 labelled frames" in output and "c from test to train" in output
    assert second[0].labels != first[0].labels and second[0].videos == first[0].videos
    history = run("cache", "history", "cache")
    assert undo_of(output) in history and "c from train to test" in history
    output = run("cache", "restore", "cache", undo_of(output))
    assert meaning() == first and "is sound" in run("cache", "verify", "cache")
    run("cache", "restore", "cache", undo_of(output))
    assert meaning() == second


def test_restoring_takes_no_path_for_a_state(data):
    assert "no earlier state" in run("cache", "restore", "cache", "../dataset", ok=False)


def test_taking_over_moves_the_ownership_and_restoring_moves_it_back(data):
    first = meaning()
    add_video(Path("copy"), "a", 6, seed=9)
    output = build("copy", "cache", "--take-over")
    assert len(yolomg.open_cache("cache")["a"]) == 6 and "--take-over" in build("data", "cache")
    run("cache", "restore", "cache", undo_of(output))
    assert meaning() == first and "--take-over" not in build("data", "cache")


def test_restoring_leaves_a_video_whose_old_frames_were_removed(data):
    old = yolomg.open_cache("cache")["a"].frames.folder.parent
    add_video(data, "a", 6, seed=9)
    Path("data/b.txt").write_text("0 0\n")
    undo = undo_of(build("data", "cache"))
    shutil.rmtree(old)
    assert "have been removed: a" in run("cache", "restore", "cache", undo)
    cache = yolomg.open_cache("cache")
    assert len(cache["a"].boxes(5)) == len(cache["b"].boxes(0)) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_a_remuxed_video_keeps_its_labels_its_arrays_and_its_digests(data, version):
    if version == 1:
        as_version_1("cache")
    before = meaning(), yolomg.open_cache("cache").version_1_digest(["a", "b", "c"])
    remux_in_place(data, "a")
    for turn in range(2):
        assert "Nothing to build" in build("data", "cache"), f"{turn=}"
        assert (meaning(), yolomg.open_cache("cache").version_1_digest(["a", "b", "c"])) == before, f"{turn=}"


def test_another_video_without_labels_does_not_erase_the_cached_ones(data):
    before = contents(Path("cache"))
    add_video(data, "a", 5, seed=9)
    Path("data/a.txt").unlink()
    assert "has no label file" in build("data", "cache", ok=False)
    assert contents(Path("cache")) == before


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg4", "mpeg2video"])
def test_footage_survives_remuxing_and_one_changed_frame_changes_it(codec):
    frames = panning(4)
    for name in ("first", "edited"):
        with av.open(f"{name}.mp4", "w") as container:
            quiet = {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}
            stream = container.add_stream(codec, 25, quiet, width=160, height=96)
            for frame in [*(av.VideoFrame.from_ndarray(frame) for frame in frames), None]:
                container.mux(stream.encode(frame))
        frames[2][60:70, 60:70] = 0
    for suffix in ("mkv", "ts", "mov"):
        remux("first.mp4", f"copy.{suffix}")
        assert footage_of(Path(f"copy.{suffix}")) == footage_of(Path("first.mp4")) != footage_of(Path("edited.mp4")), (
            suffix
        )


def test_a_remuxed_training_video_cannot_be_a_test_video(data):
    remux(data / "a.mp4", data / "d.mkv")
    write_descriptor(data, videos="*.m[pk]*", splits=SPLITS, rest="test")
    assert "d in test and a in train are the same video" in build("data", "cache", ok=False)


@pytest.mark.parametrize("version", [1, 2])
def test_a_renamed_video_is_there_once_with_all_its_maps_and_is_not_decoded(data, version, monkeypatch):
    build("data", "cache", "--recipe", "paper")
    if version == 1:
        as_version_1("cache")
    reading = yolomg.open_cache("cache")["c"]
    (data / "c.mp4").rename(data / "z.mp4")
    monkeypatch.setattr(tasks, "read_for_cache", None)
    assert "c is now z" in build("data", "cache")
    cache = yolomg.open_cache("cache", "paper")
    assert list(cache) == ["a", "b", "z"] and cache.splits["test"] == ["z"]
    assert "is sound" in run("cache", "verify", "cache")
    assert (cache["z"].frame(3) == reading.frame(3)).all() and (cache["z"].boxes(3) == reading.boxes(3)).all()


def test_renaming_a_listed_video_does_not_move_it_to_another_split(data):
    rename(data, "a", "z")
    assert "lists a, which has been renamed z" in build("data", "cache", ok=False)


@pytest.mark.parametrize(("answer", "test"), [("--keep", ["c"]), ("--drop", [])])
@pytest.mark.parametrize("name", ["c", "*"])
def test_a_deleted_video_stops_the_build_until_it_is_kept_or_dropped(data, answer, test, name):
    (data / "c.mp4").unlink()
    (data / "a.mp4").unlink()  # The descriptor names it, so it stays.
    output = build("data", "cache", ok=False)
    assert "holds c, which" in output and "--keep" in output and "--drop" in output
    for options in ([answer, name], [answer, name], []):
        build("data", "cache", *options)
        cache = yolomg.open_cache("cache")
        assert cache.splits["test"] == test and list(cache) == ["a", "b", *test], options


def test_only_the_owner_can_drop_a_video_and_only_one_that_has_gone(data):
    (data / "c.mp4").unlink()
    assert "no longer in" in build("data", "cache", "--drop", "b", ok=False)
    assert "need --take-over" in build("copy", "cache", "--drop", "c", ok=False)


def test_a_dropped_video_is_freed_later_and_can_return(data):
    (data / "c.mp4").unlink()
    for path in Path("cache").rglob("*"):
        os.utime(path, (0, 0))
    build("data", "cache", "--drop", "c")
    assert "Freed 0 bytes" in run("cache", "remove", "cache", "--leftovers")
    os.utime("cache/dataset.json", (0, 0))
    run("cache", "remove", "cache", "--leftovers")
    assert not list(Path("cache/videos/c").glob("*/")) and "is sound" in run("cache", "verify", "cache")
    shutil.copy("copy/c.mp4", data)
    assert "Built 5 frames" in build("data", "cache") and yolomg.open_cache("cache").splits["test"] == ["c"]


def test_the_hold_out_follows_footage_through_a_change_of_names(videos):
    data = shutil.copytree(videos, Path("data"))
    build(write_descriptor(data), "cache")
    cache = yolomg.open_cache("cache")
    (held,), (other, _) = cache.splits["val"], cache.splits["train"]
    footage = cache[held].record.footage
    for old, new in ((held, "spare"), (other, held), ("spare", other)):
        rename(data, old, new)
    assert "Nothing to build" in build("data", "cache")
    assert [clip.record.footage for clip in yolomg.open_cache("cache").split("val").clips] == [footage]


def test_a_version_1_cache_stays_one_for_a_guest_and_keeps_its_digest_for_the_owner(data):
    as_version_1("cache")
    before, digest = contents(Path("cache")), yolomg.open_cache("cache").version_1_digest(["a", "b", "c"])
    build("copy", "cache", "--set", "step=1")
    assert before.items() <= contents(Path("cache")).items()
    output = build("data", "cache")
    assert "format version 3" in output and "Nothing to build" in output and "now has" not in output
    assert yolomg.open_cache("cache").version_1_digest(["a", "b", "c"]) == digest


@pytest.mark.parametrize("fault", ["pixels", "count"])
def test_a_video_that_an_older_reader_got_wrong_is_mended(fault, monkeypatch):
    frames = panning(5)
    folder = write_pictures(Path("clip").absolute(), frames)
    right = probing.probe(folder)
    with monkeypatch.context() as patch:
        if fault == "count":
            patch.setattr(probing, "probe", lambda *_: probing.Timeline(4, 160, 96))
        patch.setattr(tasks, "read_for_cache", lambda _, __, numbers, *___: [(i, 255 - frames[i]) for i in numbers])
        build(folder, "cache", "--lossless")
    as_version_1("cache")
    if fault == "pixels":
        right.reading["mirrored"] = True
    monkeypatch.setattr(probing, "probe", lambda *_: right)
    assert "other frames: clip" in build(folder, "cache") and "Nothing to build" in build(folder, "cache")
    assert (yolomg.open_cache("cache")["clip"].frame(4) == frames[4]).all()


def test_labels_that_only_gain_tracks_keep_their_digests(data):
    cache = yolomg.open_cache("cache")
    before = cache.digests(["a"]), cache.version_1_digest(["a"])
    edit_record(cache.path / "videos/a/video.json", labels=cache.record("a").labels.untracked() | {"track": [3] * 5})
    cache = yolomg.open_cache("cache")
    assert (cache.digests(["a"]), cache.version_1_digest(["a"])) == before
    assert cache["a"].labels.track.tolist() == [3] * 5


def test_the_setting_that_keeps_mots_old_reading_keeps_a_version_1_runs_digest():
    """Version 1 read a frame without rows as unlabelled, and kept no tracks."""
    data, mot = Path("data"), {"format": "mot", "path": "{video}.txt"}
    add_video(data, "a", 3)
    (data / "a.txt").write_text("1,7,20,30,10,10,1,1,1\n3,7,24,30,10,10,1,1,1\n")
    build(write_descriptor(data, labels=mot), "cache")
    cache = yolomg.open_cache("cache")
    labels = cache.record("a").labels.untracked() | {"labelled": [[0, 1], [2, 3]]}
    edit_record(cache.path / "videos/a/video.json", labels=labels)
    as_version_1("cache")
    digest = yolomg.open_cache("cache").version_1_digest(["a"])
    assert "2 to 3 labelled frames" in build(data, "cache")
    assert yolomg.open_cache("cache").version_1_digest(["a"]) != digest
    build(write_descriptor(data, labels=mot | {"missing": "unlabelled"}), "cache")
    cache = yolomg.open_cache("cache")
    assert cache.version_1_digest(["a"]) == digest and cache["a"].labels.track.tolist() == [7, 7]
