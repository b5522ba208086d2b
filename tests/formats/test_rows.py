"""Rows as scripts and spreadsheets save them."""

import random

import pytest
from label_samples import coco, one_file, read, targets, voc

from yolomg.core.errors import InputError

BOX = [10.5, 20, 30.5, 36]


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n2,1,10.5,20,20,16,1,-1,-1,-1",
        "Flight 3;;;;;\r\n;;;;;\r\nBild;Spur;Links;Oben;Breite;Höhe\r\n2;1;10,5;20;20;16\r\n",
        "sep=;\n2;1;10,5;20;20;16",
        '"2","1","10,5","20","20","16"',
        '"2,1,10.5,20,20,16"',
        "2\t1\t10,5\t20\t20\t16",
        "2.000e+00 1.000e+00 1.050e+01 2.000e+01 2.000e+01 1.600e+01",
        "0,1,2,3,4,5\n2,1,10.5,20,20,16",
        ",frame,id,x,y,w,h\n0,2,1,10.5,20,20,16",
        "Frame ID\tTrack ID\txmin\tymin\txmax\tymax\tLabel\n2\tabc\t10.5\t20\t30.5\t36\tdrone",
        "track_id,frame,x_center,y_center,width,height\n1,2,20.5,28,20,16",
        "frame,id,x,y,w,h\n2,1,10.5,20,20,16\n" * 2,
        "frame,id,x,y,z,bb_left,bb_top,bb_width,bb_height\n2,1,-1,-1,-1,10.5,20,20,16",
    ],
    ids=range(13),
)
def test_mot_tables_read_as_the_clean_one(text):
    assert targets(one_file("mot", text)) == {1: [BOX]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("l,1,10,20,20,16\n2,1,10,20,20,16", "line 1: expected a number, not 'l'"),
        ("2,1,10,20,20,16\nTotal,1", "line 2"),
        ("Nothing but a note", "line 1: expected a number"),
        ("2;1;1.010;20,5;20;16", "'1.010' could be a fraction or a thousand"),
        ("picture,id,x1,y1,x2,y2\n2,1,10,20,30,36", "labels.columns"),
        ("2,1,0.1,0.2,0.05,0.08", "under a pixel wide"),
        ("2,1,10,20,20,16\n#DIV/0!,1,10,20,20,16", "line 2: expected a number, not '#DIV/0!'"),
        ("#N/A,1,10,20,20,16\n2,1,10,20,20,16", "line 1: expected a number, not '#N/A'"),
    ],
    ids=range(8),
)
def test_a_table_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        one_file("mot", text)


@pytest.mark.parametrize("text", ["", "frame,id,x,y,w,h\n", "3,1,10,20,20,16\n"])
def test_in_mot_a_frame_without_rows_is_empty(text):
    assert one_file("mot", text).labelled.all()
    assert one_file("mot", text, {"missing": "unlabelled"}).labelled.sum() == text.startswith("3")


@pytest.mark.parametrize(
    ("text", "track"),
    [
        ("0 0.1025 0.28 0.1 0.16 0.874", None),
        ("0 0.1025 0.28 0.1 0.16 12", [12]),
        ("0 0.1025 0.28 0.1 0.16 0.874 12", [12]),
        ("0 1 0.1025 0.28 0.1 0.16", [1]),
        ("0 0,1025 0,28 0,1 0,16\n" * 2, None),
        ("class x y w h\ndrone 0.1025 0.28 0.1 0.16", None),
        ("0 0.0525 0.2 0.1525 0.25 0.1 0.36", None),
        ("0 0.0525 0.2 0.1525 0.2 0.1525 0.36 0.0525 0.36 0.9", None),
    ],
    ids=range(8),
)
def test_a_yolo_row_with_more_than_a_box_gives_its_box_and_track(text, track):
    labels = read("yolo", {"path": "{video}", "first_frame": 0}, {"v/1.txt": text})
    assert targets(labels) == {1: [BOX]} and track == (None if labels.track is None else labels.track.tolist())


@pytest.mark.parametrize("absent", ["NaN,NaN,NaN,NaN", "0,0,0,0", "-1,-1,-1,-1", ",,,", ""])
@pytest.mark.parametrize("head", ["", "x,y,w,h\n"])
def test_otb_rows_keep_their_places(absent, head):
    labels = one_file("otb", head + "\n".join([absent, "10.5,20,20,16", absent, "10.5,20,20,16", absent]) + "\n")
    assert targets(labels) == {1: [BOX], 3: [BOX]} and labels.labelled.all()


def test_otb_rows_that_do_not_match_the_videos_length_are_refused():
    with pytest.raises(InputError, match=r"for 2 frames, but v.mp4 has 5.*`step: 1`"):
        one_file("otb", "10.5,20,20,16\n" * 2)
    assert targets(one_file("otb", "10.5,20,20,16\n" * 2, {"step": 1, "shift": 1})) == {1: [BOX], 2: [BOX]}
    with pytest.raises(InputError, match="blank lines"):
        one_file("otb", "1,1,5,5\n\n1,1,5,5\n1,1,5,5\n")


@pytest.mark.parametrize("above", ["", "frame,id,x,y,w,h\n", "Flight 3\nframe,id,x,y,w,h\n,,px,px,px,px\n"])
@pytest.mark.parametrize(
    "row", ["frame 1,1,10,20,20,16", "see the last frame 1, 1, 10, 20, 20, 16", "no 1;1;10;20;20;16"]
)
def test_a_first_row_with_words_before_its_frame_is_no_title(above, row):
    with pytest.raises(InputError, match=f"line {above.count(chr(10)) + 1}: "):
        one_file("mot", f"{above}{row}\n2,1,10.5,20,20,16")
    assert targets(one_file("mot", f"{above}2,1,10.5,20,20,16")) == {1: [BOX]}


def test_below_a_header_even_a_row_that_is_mostly_words_is_no_title():
    with pytest.raises(InputError, match="line 2: "):
        one_file("mot", "frame,id,x,y,w,h\nframe 1,a,?,?,?,?\n2,1,10,20,20,16")


@pytest.mark.parametrize(
    ("form", "row"),
    [("dogfight", "1,1,10.5,20,30.5,36\n"), ("purdue", "time_layer: 2 detections: (20, 10.5, 36, 30.5),\n")],
)
def test_a_title_is_passed_over_and_a_doubled_row_counts_once(form, row):
    assert targets(one_file(form, "Clip 1\n" + row * 2)) == {1: [BOX]}


def test_voc_files_may_be_empty_or_have_decimal_commas():
    labels = read("voc", {"path": "{video}", "first_frame": 0}, {"v/0.xml": "", "v/1.xml": voc([["10,5", *BOX[1:]]])})
    assert labels.labelled.tolist() == [True, True, False, False, False] and targets(labels) == {1: [BOX]}


def test_a_coco_id_of_thousands_of_digits_gets_a_message():
    with pytest.raises(InputError, match="thousands of digits"):
        one_file("coco", coco(["0.jpg", "1.jpg", "2.jpg"]).replace('"id": 7', '"id": ' + "7" * 5000))


@pytest.mark.parametrize("seed", range(8))
def test_any_separator_and_decimal_mark_give_the_same_boxes(seed):
    rng = random.Random(seed)
    separator, mark = rng.choice([(",", "."), (", ", "."), (" ", ","), (";", ","), ("; ", "."), ("\t", ",")])
    boxes = [
        [rng.randrange(1, 200) / 4 for _ in range(2)] + [rng.randrange(8, 99) / 4 for _ in range(2)] for _ in "vwxyz"
    ]
    text = "\n".join(separator.join(f"{value:g}".replace(".", mark) for value in box) for box in boxes)
    assert targets(one_file("otb", text)) == {i: [[x, y, x + w, y + h]] for i, (x, y, w, h) in enumerate(boxes)}


@pytest.mark.parametrize(
    "text",
    [
        "Frame ID,Track ID,x1,y1,x2,y2\n1,1,10,20,30,36",
        "# made by a script\n# frame,id,x1,y1,x2,y2\n1,1,10,20,30,36",
        "# boxes are x y w h\n1,1,10,20,20,16,1",
        "frame,id,x,y,w,h,ignore\n1,1,10,20,20,16,0\n2,1,10,20,20,16,1",
        "frame,species,x,y,w,h\n1,drone,10,20,20,16\n2,bird,10,20,20,16",
        "x_min,y_min,x_max,y_max,class_id,class_name,frame\n10,20,30,36,14,drone,1\n10,20,30,36,0,bird,2",
    ],
    ids=range(6),
)
def test_a_mot_header_says_what_its_columns_mean(text):
    assert targets(one_file("mot", text, ignore=["bird"])) == {0: [[10, 20, 30, 36]]}


def test_a_seventh_column_of_another_meaning_excuses_nothing():
    with pytest.raises(InputError, match=r"labels\.columns"):
        one_file("mot", "frame,id,x,y,w,h,occluded\n1,1,10,20,20,16,0")


def test_otb_heeds_its_other_columns():
    text = "frame,x,y,w,h,class\n1,10,20,20,16,drone\n2,10,20,20,16,bird\n3,0,0,0,0,"
    assert targets(one_file("otb", text, frames=3, ignore=["bird"])) == {0: [[10, 20, 30, 36]]}
    with pytest.raises(InputError, match="format: mot"):
        one_file("otb", text.replace("\n3,", "\n5,"))


@pytest.mark.parametrize(
    "row",
    [
        "0.1 0.28 0.1 0.16 0.93 1.0",
        "0.1 0.28 0.1 0.16 1 0.93",
        "0.05 0.2 0.15 0.2 0.15 0.36 0.05 0.36 0.93 1",
        "0.05 0.2 0.15 0.2 0.15 0.36 0.05 0.36 1",
    ],
)
def test_a_yolo_track_is_never_taken_for_a_corner(row):
    labels = read("yolo", {"path": "{video}", "first_frame": 0}, {"v/0.txt": f"0 {row}"})
    assert targets(labels) == {0: [[10, 20, 30, 36]]} and labels.track.tolist() == [1]


def test_yolo_keypoints_are_never_taken_for_a_polygon():
    with pytest.raises(InputError, match="keypoints"):
        read("yolo", {"path": "{video}", "first_frame": 0}, {"v/0.txt": "0 0.1 0.28 0.1 0.16 0.1 0.3 2.000000"})


def yolo_row(row, **source):
    return read("yolo", {"path": "{video}", "first_frame": 0} | source, {"v/0.txt": f"0 {row}"})


@pytest.mark.parametrize(
    ("row", "box"),
    [
        ("0.9 0.5 0.95 0.6 1 0.55", [180, 50, 200, 60]),
        ("0.05 0.5 0.02 0.6 0.0 0.55", [0, 50, 10, 60]),
        ("0.5 0.9 0.6 0.9 0.55 1.000000", [100, 90, 120, 100]),
        ("0.5 0.1 0.6 0.1 0.55 0", [100, 0, 120, 10]),
    ],
)
def test_a_yolo_triangle_may_end_on_the_frames_edge(row, box):
    labels = yolo_row(row)
    assert targets(labels) == {0: [box]} and labels.track is None


def test_a_yolo_row_that_may_be_a_triangle_or_a_box_is_settled_by_shapes():
    row = "0.5 0.5 0.7 0.5 0.6 1"
    with pytest.raises(InputError, match="`shapes: polygons` or `shapes: boxes`"):
        yolo_row(row)
    assert targets(yolo_row(row, shapes="polygons")) == {0: [[100, 50, 140, 100]]}
    assert targets(yolo_row(row, shapes="boxes")) == {0: [[30, 25, 170, 75]]}


def test_only_yolo_takes_shapes():
    with pytest.raises(InputError, match="shapes"):
        one_file("mot", "1,1,10,20,20,16", {"shapes": "boxes"})


@pytest.mark.parametrize("text", ["1,1,1,1,200,100", "frame,x1,y1,x2,y2\n1,1,1,201,101"])
def test_mot_boxes_count_from_1_unless_the_descriptor_says_otherwise(text):
    assert targets(one_file("mot", text, {"first_pixel": None})) == {0: [[0, 0, 200, 100]]}
    assert targets(one_file("mot", text, {"first_pixel": 0})) == {0: [[1, 1, 200, 100]]}


def test_only_mot_takes_a_first_pixel():
    with pytest.raises(InputError, match="'first_pixel' is for mot"):
        one_file("otb", "1,1,20,10", {"first_pixel": 1})
