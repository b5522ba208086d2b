"""Every format, written from one known answer, reads back as that answer."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from factories import real, write_pictures
from label_samples import BOXES, coco, one_file, read, voc

from yolomg.core.errors import InputError
from yolomg.datasets.labels.classes import exporters_names
from yolomg.formats import FORMATS
from yolomg.formats.annotations import Annotations, LabelFile

CVAT = """<annotations><meta><task><size>3</size>
<original_size><width>200</width><height>100</height></original_size></task></meta>
<track id="0" label="drone"><box frame="0" outside="0" xtl="10" ytl="20" xbr="30" ybr="36"/>
<box frame="1" outside="1" xtl="10" ytl="20" xbr="30" ybr="36"/><box frame="2" xtl="40" ytl="8" xbr="50" ybr="16"/>
</track><track id="1" label="drone"><box frame="2" xtl="100" ytl="50" xbr="120" ybr="60"/></track></annotations>
"""
SAMPLES = {
    "voc": ({"path": "{video}", "first_frame": 1}, {f"v/v_{i + 1:04d}.xml": voc(BOXES.get(i, [])) for i in range(3)}),
    "yolo": (
        {"path": "{video}/*.txt", "first_frame": 0},
        {
            "v/classes.txt": "bird\ndrone\n",
            "v/0.txt": "1 0.1 0.28 0.1 0.16\n",
            "v/1.txt": "",
            "v/2.txt": "1 0.225 0.12 0.05 0.08\n1 0.55 0.55 0.1 0.1\n",
        },
    ),
    "coco": ({"path": "{video}.json", "first_frame": 0}, {"v.json": coco([f"frame_{i}.jpg" for i in range(3)])}),
    "cvat": ({"path": "{video}.xml"}, {"v.xml": CVAT}),
    "mot": (
        {"path": "{video}/gt.txt", "missing": "unlabelled"},
        {"v/gt.txt": "1,1,10,20,20,16,1,1,1\n2,9,5,5,5,5,0,1,1\n3,1,40,8,10,8,1,1,1\n3,2,100,50,20,10,1,1,1\n"},
    ),
    "drone-vs-bird": (
        {"path": "{video}.txt"},
        {"v.txt": "0 1 10 20 20 16 drone\n1 0\n2 2 40 8 10 8 drone 100 50 20 10 drone\n"},
    ),
    "dogfight": ({"path": "{video}.txt"}, {"v.txt": "0,1,10,20,30,36\n1,0\n2,2,40,8,50,16,100,50,120,60\n"}),
    "purdue": (
        {"path": "{video}.txt"},
        {
            "v.txt": "time_layer: 1 detections: (20, 10, 36, 30), \ntime_layer: 2 detections: \n"
            "time_layer: 3 detections: (8, 40, 16, 50), (50, 100, 60, 120), \n"
        },
    ),
}
HABITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "stray spaces": lambda text: " " + text.replace("\n", " \t\n  "),
    "upper case": lambda text: text.replace("drone", "DRONE").replace("bndbox", "BndBox").replace("time_", "Time_"),
}


def rows(text, **entries):
    return one_file("drone-vs-bird", text, **entries)


def assert_is_the_answer(labels):
    assert labels.labelled.tolist() == [True, True, True, False, False]
    assert [labels.of(i)[0].round(3).tolist() for i in range(3)] == [BOXES[0], [], BOXES[2]]


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("form", SAMPLES)
def test_files_as_people_save_them_give_the_same_boxes(form, habit):
    source, files = SAMPLES[form]
    assert_is_the_answer(read(form, source, {name: HABITS[habit](text) for name, text in files.items()}))


@pytest.mark.parametrize("separator", [";", "\t", ", ", " "])
def test_other_separators_give_the_same_boxes(separator):
    source, files = SAMPLES["dogfight"]
    assert_is_the_answer(read("dogfight", source, {"V.TXT": files["v.txt"].replace(",", separator)}))


@pytest.mark.parametrize("path", ["labels.zip/**/{video}/*.xml", "LABELS.zip/top/{video}"])
def test_labels_are_read_inside_a_zip(path):
    with zipfile.ZipFile("labels.zip", "w") as archive:
        for name, text in SAMPLES["voc"][1].items():
            archive.writestr(f"top/{name}", text)
            archive.writestr(f"__MACOSX/top/v/._{Path(name).name}", "junk")
    assert_is_the_answer(read("voc", {"path": path, "first_frame": 1}, {}))


def test_one_coco_file_can_label_several_videos():
    files = {"all.json": coco(["v/0.jpg", "v_1.jpg", "images\\v\\2.jpg", "other/3.jpg", "v2_4.jpg"])}
    assert_is_the_answer(read("coco", {"path": "all.json", "first_frame": 0}, files, others=["other"]))


def test_labels_of_a_frame_folder_pair_by_picture_name():
    write_pictures(Path("frames"), [np.zeros((100, 200, 3), np.uint8)] * 5, "img{}00.png")
    files = {f"v/img{i}00.xml": voc(BOXES.get(i, [])) for i in range(3)}
    assert_is_the_answer(read("voc", {"path": "{video}"}, files, video="frames"))
    with pytest.raises(InputError, match=r"img7\.xml: labels the picture img7"):
        read("voc", {"path": "{video}"}, {"v/img7.xml": voc([])}, video="frames")


def test_omitted_frames_can_be_declared_empty():
    assert rows("1 0\n", source={"missing": "empty"}).labelled.all()


def test_classes_are_kept_ignored_or_mapped():
    text = "0 3 1 1 5 5 UAV 2 2 5 5 gull 3 3 5 5 plane\n"
    labels = rows(text, classes=["plane", "drone"], ignore=["bird"], rename={"uav": "drone", "Gull": "bird"})
    assert labels.of(0)[1].tolist() == [1, 0] and labels.ignored(0).tolist() == [[2, 2, 7, 7]]


def test_boxes_across_the_edge_are_clipped():
    assert rows("0 2 -4 -2 10 10 drone 195 95 10 10 drone\n").of(0)[0].tolist() == [[0, 0, 6, 8], [195, 95, 200, 100]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 1 1 1 5 5 drones", "unknown class 'drones'"),
        ("5 0", "labels frame 5, but v.mp4 has frames 0 to 4"),
        ("-1 0", "labels frame -1"),
        ("0 1 1 1 5 5 drone", "already labelled"),
        ("1 2 1 1 5 5 drone", "2 boxes need 12 fields"),
        ("1 1 1,005 1 5 5 drone", "'1,005' could be a fraction or a thousand"),
        ("1 1 nan 1 5 5 drone", "expected a number"),
        ("Labels for video v", "expected a number, not 'Labels'"),
        ("1 1 900 20 5 5 drone", "another frame size"),
        ("1 1 20 20 -5 5 drone", "no area"),
    ],
)
def test_a_malformed_row_names_its_file_and_line(row, cause):
    with pytest.raises(InputError, match=f"v.txt, line 3: .*{cause}"):
        rows(f"0 0\n\n{row}\n")


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("text", "first", "cause"),
    [
        (voc([[1, 2, 3, 4]], size=(1920, 1080)), 1, "line 2: made for frames of 1920×1080"),
        (voc([[1, "x", 3, 4]]), 1, "line 4: expected a number"),
        (voc([])[:-6], 1, "line 3: not valid XML"),
        (voc([]), None, "first_frame"),
        (BOMB, 1, "entities are not allowed"),
        (" " * 2_000_000, 1, "limit of 1 MB"),
    ],
    ids=range(6),
)
def test_bad_voc_is_refused(text, first, cause):
    with pytest.raises(InputError, match=f"1.xml.*{cause}"):
        read("voc", {"path": "{video}", "first_frame": first}, {"v/1.xml": text})


def test_an_oversized_zip_member_is_refused_unread(monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v/1.xml", bytes(5_000_000))
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(InputError, match=r"a\.zip/v/1\.xml: larger than the limit"):
        read("voc", {"path": "a.zip/{video}", "first_frame": 1}, {})


def as_written(form, path, **settings):
    found = Annotations("v", **settings)
    FORMATS[form].read(LabelFile(str(path.parent), path.name, lambda name: contents_of(path.parent / name)), found)
    return found


def contents_of(path):
    return path.read_bytes() if path.is_file() else None


@pytest.mark.parametrize(("folder", "totals"), [("nps", (45_097, 59_201, 190)), ("fl", (20_017, 20_893, None))])
def test_dogfights_real_files_have_the_known_totals(folder, totals):
    files = [as_written("dogfight", path) for path in real("labels", f"{folder}-dogfight").glob("*.txt")]
    boxes = [box for found in files for box in found.boxes]
    assert (sum(len(found.frames) for found in files), len(boxes)) == totals[:2]
    assert totals[2] in (None, sum(min(box.xyxy) < 0 for box in boxes))


@pytest.mark.parametrize("clip", [1, 2, 17, 39, 41])
def test_purdue_and_dogfight_agree(clip):
    def centres(form, path):
        boxes = as_written(form, path).boxes
        xyxy = np.array([box.xyxy for box in boxes])
        return np.array([box.frame for box in boxes]) - FORMATS[form].first_frame, (xyxy[:, :2] + xyxy[:, 2:]) / 2

    frames, theirs = centres("purdue", real("labels", "nps-purdue", f"Video_{clip}_gt.txt"))
    ours = zip(*centres("dogfight", real("labels", "nps-dogfight", f"Clip_{clip:03d}.txt")), strict=True)
    gaps = [np.linalg.norm(theirs[frames == frame] - centre, axis=1).min() for frame, centre in ours if frame in frames]
    assert np.median(gaps) < 4


def test_real_drone_vs_bird_files_give_every_box():
    for path in real("labels", "drone-vs-bird").glob("*.txt"):
        assert len(as_written("drone-vs-bird", path).boxes) == path.read_text().count("drone"), path


def test_real_voc_files_give_every_box():
    for path in real("labels", "voc").glob("*.xml"):
        assert len(as_written("voc", path).boxes) == path.read_text().count("<object>"), path


def test_a_real_mot_file_gives_every_box():
    campus = real("labels", "mot", "TUD-Campus.txt")
    assert len(as_written("mot", campus).boxes) == len(campus.read_text().split())


def test_cvats_real_mot_export_agrees_with_its_own_file():
    mot, cvat = (
        as_written("mot", real("labels/mot/cvat-export/gt/gt.txt"), first_pixel=0),
        as_written("cvat", real("labels/cvat/sample_video.xml")),
    )
    folder = real("labels/mot/cvat-export/gt")
    names = exporters_names(LabelFile(str(folder), "gt.txt", lambda name: contents_of(folder / name)))
    exported = {(box.frame - 1, box.xyxy, names[box.name - 1]) for box in mot.boxes}
    marked_outside_in_cvat = (3, (440, 200, 590, 300), "car")
    assert exported - {box[:3] for box in cvat.boxes} == {marked_outside_in_cvat}
