"""Labels land on the frames that they were made for, or are refused with the key that settles it."""

import hashlib
from pathlib import Path

import pytest
from label_samples import coco, one_file, read, targets, write

from yolomg.core.errors import InputError

YOLO = "0 0.1 0.28 0.1 0.16"


def folder(names):
    """Pairing never opens the pictures."""
    write({f"frames/{name}.png": "" for name in names})
    return {"video": "frames", "frames": len(names)}


def mot(*frames):
    return "".join(f"{frame},1,10,20,20,16\n" for frame in frames)


def hashed(name):
    return f"{name}_jpg.rf.{hashlib.md5(name.encode()).hexdigest()}"


@pytest.mark.parametrize(
    ("pictures", "rows", "source", "frames"),
    [
        (range(5, 15), (5, 6), {"first_frame": 5}, [0, 1]),
        (range(5, 15), (5, 6), {"numbering": "positions"}, [4, 5]),
        (range(5, 15), (1, 6), {}, [0, 5]),
        (range(5, 15), (5, 14), {}, [0, 9]),
        (range(10), (1, 2), {}, [0, 1]),
        (range(1, 16, 2), range(1, 6), {"numbering": "names"}, [0, 1, 2]),
        (range(0, 16, 2), (1, 3), {"numbering": "names", "shift": -1}, [0, 1]),
        (range(1, 16, 2), (1, 2, 3), {}, [0, 1, 2]),
        ([1, 2, 3, 5, 6], (2, 4, 5), {"numbering": "names"}, [1, 3]),
        (range(1, 12), (1, 2, 4), {"numbering": "dictionary"}, [0, 1, 9]),
    ],
)
def test_numbers_find_a_folders_pictures(pictures, rows, source, frames):
    labels = one_file("mot", mot(*rows), source, **folder(pictures))
    assert list(targets(labels)) == frames and labels.labelled.all()


@pytest.mark.parametrize(
    ("pictures", "rows", "key"),
    [
        (range(5, 15), (5, 6), "`first_frame: 5`"),
        (range(1, 16, 2), (1, 3), "`numbering: names`"),
        (range(0, 16, 2), (1, 3), "`numbering: names`"),
        ([1, 2, 3, 5, 6], (1,), "3.png is followed by 5.png.*`numbering: names`"),
    ],
)
def test_two_readings_are_refused_with_the_key(pictures, rows, key):
    with pytest.raises(InputError, match=key):
        one_file("mot", mot(*rows), **folder(pictures))


def test_first_frame_is_never_overruled_by_names():
    pictures, files = folder([f"frame_{i}" for i in range(1, 7)]), {"v/frame_2.txt": YOLO}

    def frames(**source):
        return list(targets(read("yolo", {"path": "{video}"} | source, files, **pictures)))

    assert frames() == frames(first_frame=1) == [1] and frames(first_frame=0, numbering="positions") == [2]
    with pytest.raises(InputError, match="Remove first_frame"):
        frames(first_frame=0)
    files["v/frame_0.txt"] = YOLO
    assert frames(first_frame=0) == [0, 2]


def test_hashes_in_names_are_no_frame_numbers():
    files = {f"v/{hashed(f'frame_{i}')}.txt": YOLO for i in (1, 3)}
    assert list(targets(read("yolo", {"path": "{video}", "first_frame": 0}, files))) == [1, 3]
    assert list(targets(read("yolo", {"path": "{video}"}, {}, **folder([f"frame_{i}" for i in range(1, 5)])))) == [0, 2]


def test_frames_that_roboflow_sampled_need_their_step():
    files = {"all.json": coco([f"{hashed(f'{video}_mp4-{i}')}.jpg" for video in "vw" for i in range(3)])}
    source = {"path": "all.json", "first_frame": 0}
    assert list(targets(read("coco", source, files, others=["w"], frames=3))) == [0, 2]
    with pytest.raises(InputError, match="add `step`"):
        read("coco", source, files, others=["w"], frames=30)
    labels = read("coco", source | {"step": 10}, files, others=["w"], frames=30)
    assert list(targets(labels)) == [0, 20] and labels.labelled.nonzero()[0].tolist() == [0, 10, 20]


def test_shift_mends_labels_that_overrun_the_video():
    labels = one_file("mot", mot(1, 4, 8), {"shift": -3})
    assert list(targets(labels)) == [0, 4] and labels.labelled.all()
    assert list(targets(one_file("mot", mot(0, 4), {"shift": 1}))) == [0, 4]
    with pytest.raises(InputError, match=r"labels frame 9.*labels\.shift"):
        one_file("mot", mot(9), {"shift": -3})


def test_one_folder_of_label_files_serves_the_videos_that_they_name():
    files = {"labels/v_1.txt": YOLO, "labels/w_2.txt": YOLO}
    assert list(targets(read("yolo", {"path": "labels", "first_frame": 0}, files, others=["w"]))) == [1]
    Path("labels/v_1.txt").unlink()
    assert read("yolo", {"path": "labels", "first_frame": 0}, {}, others=["w"]) is None
    with pytest.raises(InputError, match="cannot label several videos"):
        read("yolo", {"path": "labels", "first_frame": 0}, {}, others=["x"])
