"""What CVAT, Label Studio, Roboflow and Anti-UAV write."""

import json
import zipfile

import pytest
from label_samples import coco, one_file, read, targets, voc, write

from yolomg.core.errors import InputError


def at(x):
    return [[x, 20, x + 20, 36]]


def box(frame, x, more='keyframe="1"'):
    return f'<box frame="{frame}" label="drone" xtl="{x}" ytl="20" xbr="{x + 20}" ybr="36" {more}/>'


def task(number=1, source="v.mp4", size=5, more="<mode>interpolation</mode>", width=200):
    shape = f"<original_size><width>{width}</width><height>100</height></original_size>"
    head = f"<id>{number}</id><name>t{number}</name><size>{size}</size><stop_frame>{size - 1}</stop_frame>"
    return f"<task>{head}{more}{shape}<source>{source}</source></task>"


def track(shapes, number=1, label="drone"):
    return f'<track id="4" label="{label}" task_id="{number}">{shapes}</track>'


def cvat(body, *tasks):
    meta = f"<project><tasks>{''.join(tasks)}</tasks></project>" if len(tasks) > 1 else "".join(tasks) or task()
    return f"<annotations><meta>{meta}</meta>{body}</annotations>"


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        (box(0, 10) + box(2, 30) + box(3, 30, 'keyframe="1" outside="1"'), {0: at(10), 1: at(20), 2: at(30)}),
        (box(1, 10) + box(3, 30), {1: at(10), 2: at(20), 3: at(30), 4: at(30)}),
        (box(0, 10) + box(1, 10, 'outside="1"') + box(4, 50), {0: at(10), 4: at(50)}),
        ('<polygon frame="1" points="10,20;30,25;15,36"/>', {1: at(10)}),
        ('<ellipse frame="1" cx="20" cy="28" rx="10" ry="8"/>', {1: at(10)}),
        (box(1, 10, 'rotation="360.00"'), {1: at(10)}),
    ],
    ids=range(6),
)
def test_cvat_tracks_give_the_boxes_that_cvat_shows(shapes, expected):
    birds = track('<points frame="0" points="5,5"/>' + box(1, 90, 'rotation="20"'), label="bird")
    labels = one_file("cvat", cvat(track(shapes) + birds), ignore=["bird"])
    assert targets(labels) == expected and labels.labelled.all() and set(labels.track) == {4}


@pytest.mark.parametrize(("subset", "first"), [("", 7), ("<subset>Test</subset>", 0), ("", 0)])
def test_a_cvat_project_numbers_its_tasks_frames_on_within_a_subset(subset, first):
    tracks = track(box(0, 99, "")) + track(box(first + 1, 10, ""), 2)
    files = {"all.xml": cvat(tracks, task(1, "w.mp4", 7), task(2, "V.MP4", more=subset))}
    assert targets(read("cvat", {"path": "all.xml"}, files, others=["w"])) == {1: at(10)}
    assert targets(read("cvat", {"path": "all.xml"}, files)) == {1: at(10)}


def test_a_cvat_task_of_part_of_a_video_labels_only_that_part():
    part = task(size=3, more="<start_frame>2</start_frame><frame_filter>step=2</frame_filter>")
    labels = one_file("cvat", cvat(track(box(2, 10) + box(6, 30)), part), frames=20)
    assert targets(labels) == {2: at(10), 4: at(20), 6: at(30)} and labels.labelled.sum() == 3


@pytest.mark.parametrize(
    ("content", "frames", "cause"),
    [
        (cvat("", task(size=10)), 5, "for 10 frames, but v.mp4 has 5.*`step: 0.5`"),
        (cvat(""), 10, "for 5 frames, but v.mp4 has 10.*`step: 2`"),
        (cvat("", task(width=100), task(2, "w.mp4")), 5, "made for frames of 100×100"),
        (cvat(track(box(0, 10, 'rotation="45"'))), 5, "rotated by 45°"),
        (cvat(track('<points frame="0" points="5,5"/>')), 5, "<points> gives no box"),
        (cvat(track(box(0, 10) + box(999_999_999, 10))), 5, "labels frame 5"),
    ],
    ids=range(6),
)
def test_cvat_labels_of_something_else_are_refused(content, frames, cause):
    with pytest.raises(InputError, match=cause):
        one_file("cvat", content, frames=frames)


def test_step_places_labels_that_were_made_at_another_rate():
    content = cvat(track(box(0, 10) + box(9, 100)), task(size=10))
    assert targets(one_file("cvat", content, {"step": 0.5})) == {i: at(10 + 20 * i) for i in range(5)}


def test_cvat_for_images_goes_by_number_for_a_video():
    body = f'<image id="0" name="frame_000000"/><image id="1" name="frame_000001">{box(0, 10)}<tag label="x"/></image>'
    assert targets(one_file("cvat", cvat(body))) == {1: at(10)}


def test_cvat_for_images_goes_by_name_for_pictures():
    write({f"frames/{i}.png": "" for i in range(8, 13)})
    uploaded = task(more="<mode>annotation</mode>")
    content = cvat(f'<image id="0" name="day/10.png">{box(0, 10)}</image>', uploaded)
    assert targets(one_file("cvat", content, video="frames")) == {2: at(10)}
    with pytest.raises(InputError, match="`numbering: dictionary`"):
        one_file("cvat", cvat(track(box(0, 10, "")), uploaded), video="frames")
    labels = one_file("cvat", cvat(track(box(0, 10, "")), uploaded), {"numbering": "dictionary"}, video="frames")
    assert targets(labels) == {2: at(10)}


def test_a_turned_box_is_refused_in_cvats_other_formats():
    content = json.loads(coco(["0.jpg", "1.jpg", "2.jpg"]))
    content["annotations"][0]["attributes"] = {"rotation": 90.0}
    turned = "</name><attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    for form, name, text in (("coco", "a.json", content), ("voc", "0.xml", voc(at(10)).replace("</name>", turned))):
        with pytest.raises(InputError, match="rotated by 90°"):
            read(form, {"path": name, "first_frame": 0}, {name: text})


def studio_track(*keys, count=5):
    sequence = [{"frame": f, "x": x / 2, "y": 20, "width": 10, "height": 16, "enabled": on} for f, x, on in keys]
    return {"framesCount": count, "labels": ["Drone"], "sequence": sequence}


def studio_task(video, *tracks):
    result = [{"type": "videorectangle", "value": value} for value in tracks]
    annotations = [{"was_cancelled": True, "result": []}, {"result": result}]
    return {"id": 1, "data": {"video": video}, "annotations": annotations}


@pytest.mark.parametrize("address", ["/data/upload/1/0a1b2c3d-v.mp4", "/data/local-files/?d=w%2Fv.MP4", "s3://w/v.mp4"])
def test_label_studio_interpolates_while_a_track_is_enabled(address):
    tracks = studio_track((1, 10, True), (3, 30, False), (5, 50, False)), studio_track((4, 90, True))
    expected = {0: at(10), 1: at(20), 2: at(30), 3: at(90), 4: at(50) + at(90)}
    full = [studio_task("/data/w.mp4", studio_track((1, 0, True))), studio_task(address, *tracks)]
    for content in (full, [{"video": address, "box": tracks, "annotation_id": 1}]):
        labels = read("label-studio", {"path": "all.json"}, {"all.json": content}, others=["w"])
        assert targets(labels) == expected and labels.track.tolist() == [0, 0, 0, 1, 0, 1], content


def test_label_studio_at_its_own_frame_rate_is_refused_until_step_is_given():
    content = [studio_task("v.mp4", studio_track((21, 10, False), count=24))]
    with pytest.raises(InputError, match=r"`step: 1\.25`"):
        one_file("label-studio", content, frames=30)
    assert targets(one_file("label-studio", content, {"step": 1.25}, frames=30)) == {25: at(10)}


def test_label_studio_tells_an_empty_video_from_one_that_nobody_labelled():
    assert one_file("label-studio", [studio_task("v.mp4")]).labelled.all()
    assert one_file("label-studio", [studio_task("v.mp4") | {"annotations": []}]) is None


def test_anti_uav_frames_are_targets_empty_or_unknown():
    rectangles = [[10, 20, 20, 16], [], [0, 0, 0, 0], [10, 20, 20, 16], []]
    labels = one_file("anti-uav", {"exist": [1, 0, 0, 0, 1], "gt_rect": rectangles})
    assert targets(labels) == {0: at(10)} and labels.labelled.tolist() == [True] * 4 + [False]


@pytest.mark.parametrize("form", ["coco", "anti-uav", "label-studio"])
@pytest.mark.parametrize("content", ["[1]", '{"a": 1}', "3", "[" * 99_999], ids=range(4))
def test_json_of_another_shape_gets_a_message(form, content):
    with pytest.raises(InputError, match=r"v\.txt.*not "):
        one_file(form, content)


@pytest.mark.parametrize(
    ("form", "members"),
    [
        ("yolo", {"obj.names": "a\ndrone", "train.txt": "data/1.png", "obj_train_data/f_1.txt": "1 .1 .28 .1 .16"}),
        ("yolo", {"README.roboflow.txt": "Hello", "data.yaml": "names: [drone]", "a/labels/1.txt": "0 .1 .28 .1 .16"}),
        ("mot", {"gt/labels.txt": "a\ndrone", "gt/gt.txt": "1,1,10,20,20,16,1,2,1", "det/det.txt": "1,-1,1,1,5,5"}),
        ("voc", {"labelmap.txt": "drone:::", "Annotations/frame_1.xml": voc(at(10))}),
        ("cvat", {"annotations.xml": cvat(track(box(1, 10, "")))}),
    ],
    ids=range(5),
)
def test_an_export_is_read_as_it_was_downloaded(form, members):
    with zipfile.ZipFile("v.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    assert targets(read(form, {"path": "{video}.zip", "first_frame": 0}, {})) == {1: at(10)}


def test_a_coco_export_in_several_files_names_videos_with_their_suffix():
    empty = json.loads(coco(["v.mp4/4.jpg"])) | {"annotations": []}
    files = {"train/a.json": coco(["v.mp4/0.jpg", "w.mp4/1.jpg", "v.mp4/2.jpg"]), "valid/a.json": empty}
    labels = read("coco", {"path": "*/a.json", "first_frame": 0}, files, others=["w"])
    assert labels.labelled.nonzero()[0].tolist() == [0, 2, 4] and list(targets(labels)) == [0, 2]


def test_cvat_pictures_are_all_paired_by_name_though_the_first_has_its_own_number():
    names = ["frame_000000.jpg", "frame_000005.jpg"]
    write({f"v/{name}": b"" for name in names})
    images = "".join(f'<image id="{i}" name="{name}">{box(0, 10)}</image>' for i, name in enumerate(names))
    labels = one_file("cvat", cvat(images, task(size=2, more="<mode>annotation</mode>")), video="v", frames=2)
    assert targets(labels) == {0: at(10), 1: at(10)}


def test_the_only_video_takes_only_its_own_files_from_a_shared_folder():
    files = {"all/v_1.xml": voc(at(10)), "all/w_2.xml": voc(at(50))}
    assert targets(read("voc", {"path": "all", "first_frame": 0}, files)) == {1: at(10)}


def test_a_class_list_may_have_a_capital():
    files = {"v/0.txt": "0 0.1 0.28 0.1 0.16", "Classes.txt": "bird\ndrone"}
    assert targets(read("yolo", {"path": "{video}", "first_frame": 0}, files, ignore=["bird"])) == {}


def test_a_time_in_a_name_is_not_a_frame_number():
    files = {"v/frame_1_40ms.xml": voc(at(10)), "v/frame_2_80ms.xml": voc(at(20))}
    source = {"path": "{video}", "first_frame": 0}
    assert targets(read("voc", source, files, frames=100)) == {1: at(10), 2: at(20)}
    with pytest.raises(InputError, match="holds a time"):
        read("voc", source | {"path": "vott"}, {"vott/v.mp4#t=1.xml": voc(at(10))})


@pytest.mark.parametrize(("rows", "frames", "step"), [(51, 101, "2"), (8000, 9990, "1.24875")])
def test_the_step_that_is_advised_does_not_drift(rows, frames, step):
    with pytest.raises(InputError, match=f"`step: {step}`"):
        one_file("anti-uav", {"gt_rect": [[]] * rows}, frames=frames)


def test_the_advice_for_pictures_from_0_and_labels_from_1_gives_the_right_frame():
    write({f"v/{number}.jpg": b"" for number in (0, 1, 2, 4, 5)})
    with pytest.raises(InputError, match="`numbering: names` with `shift: -1`"):
        one_file("mot", "5,1,10,20,20,16", video="v")
    assert targets(one_file("mot", "5,1,10,20,20,16", {"numbering": "names", "shift": -1}, video="v")) == {3: at(10)}


BIRD_AND_DRONE = "0 0.5 0.5 0.1 0.1\n1 0.1 0.28 0.1 0.16"


def test_a_zip_with_backslashes_still_has_its_class_list():
    with zipfile.ZipFile("v.zip", "w") as archive:
        archive.writestr("export\\labels\\0.txt", BIRD_AND_DRONE)
        archive.writestr("export\\classes.txt", "bird\ndrone")
    assert targets(read("yolo", {"path": "{video}.zip", "first_frame": 0}, {}, ignore=["bird"])) == {0: at(10)}


def test_renaming_a_class_that_is_called_1_leaves_the_class_numbered_1():
    files = {"v/0.txt": BIRD_AND_DRONE, "data.yaml": "names: ['1', drone]"}
    labels = read("yolo", {"path": "{video}", "first_frame": 0}, files, ignore=["bird"], rename={"1": "bird"})
    assert targets(labels) == {0: at(10)}


def test_a_class_list_that_counts_from_1_is_not_moved_up():
    write({"data.yaml": "names: {1: drone, 2: bird}"})
    assert targets(one_file("mot", "1,1,10,20,20,16,1,1,1\n2,2,10,20,20,16,1,2,1", ignore=["bird"])) == {0: at(10)}


def test_a_coco_attribute_excuses_whatever_the_field_of_that_name_says():
    content = json.loads(coco(["0.jpg", "1.jpg", "2.jpg"]))
    content["annotations"][0] |= {"ignore": 0, "attributes": {"ignore": True}}
    assert list(targets(one_file("coco", content, {"first_frame": 0}))) == [2]


def test_yolo_rows_under_a_header_of_corners_are_refused():
    with pytest.raises(InputError, match="corners"):
        read("yolo", {"path": "{video}", "first_frame": 0}, {"v/0.txt": "class x1 y1 x2 y2\n0 0.05 0.2 0.15 0.36"})


def export_naming(form, name):
    if form == "coco":
        return coco([name.format(i) for i in range(5)])
    if form == "cvat":
        return cvat(track(box(0, 10, "")), task(source=name))
    return [studio_task(name, studio_track((1, 10, False)))]


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("coco", "w.mp4/{}.jpg"),
        ("coco", "w_mp4-{}_jpg.rf.0123456789abcdef.jpg"),
        ("cvat", "w.mp4"),
        ("label-studio", "/data/upload/1/0a1b2c3d-w.mp4"),
    ],
)
def test_the_only_video_refuses_another_videos_export_unless_the_path_pairs_them(form, name):
    files = {"v.json": export_naming(form, name)}
    with pytest.raises(InputError, match=r"w.mp4, not v\.mp4.*\{video\} into labels\.path"):
        read(form, {"path": "v.json", "first_frame": int(form == "label-studio")}, files)
    assert targets(read(form, {"path": "{video}.json", "first_frame": int(form == "label-studio")}, files))[0] == at(10)


@pytest.mark.parametrize(
    ("form", "name"),
    [("coco", "images/frame_00000{}.png"), ("coco", "cam_ts_{}.png"), ("cvat", ""), ("cvat", "visible.mp4")],
)
def test_the_only_video_takes_an_export_that_names_no_other(form, name):
    labels = read(form, {"path": "a.json", "first_frame": 0}, {"a.json": export_naming(form, name)}, "v/visible.mp4")
    assert targets(labels)[0] == at(10)


@pytest.mark.parametrize(
    ("form", "name"),
    [("coco", "w.mp4/{}.jpg"), ("cvat", "w.mp4"), ("cvat", "W"), ("label-studio", "/data/upload/1/0a1b2c3d-w.mp4")],
)
def test_the_export_of_another_video_in_the_dataset_is_refused_under_any_file_name(form, name):
    source = {"path": "{video}.json", "first_frame": int(form == "label-studio")}
    files = {"v.json": export_naming(form, name)}
    with pytest.raises(InputError, match="labels w, another video of this dataset, and not v"):
        read(form, source, files, others=["w"])
    assert targets(read(form, source, files, others=["x"]))[0] == at(10)
