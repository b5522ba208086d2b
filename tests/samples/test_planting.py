from pathlib import Path

import cv2
import numpy as np
import pytest
from factories import build, run, texture, write_descriptor, write_pictures
from PIL import Image

import yolomg
from yolomg.core.boxes import sides
from yolomg.motion.levels import departure
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.planting import bank, planter, roads, screen, shapes
from yolomg.samples.planting.bank import Template
from yolomg.samples.planting.flights import Flight, draw_flights
from yolomg.samples.planting.scene import Scene
from yolomg.samples.planting.sprites import Part, blurred, paste, render, view
from yolomg.samples.sample import Sample

ALIGNED = np.zeros(2, int)


def empty(frame):
    return Sample(frame, np.zeros(frame.shape[:2], np.uint8), np.zeros((0, 4), np.float32), *np.zeros((2, 0), bool))


def planted(seed, frame, cutouts=None, classes=("drone",)):
    sample = empty(frame)._replace(class_id=np.zeros(0, int))
    return planter.Planter(classes, cutouts).plant(sample, MotionRecipe(), ALIGNED, np.random.default_rng(seed))


@pytest.mark.parametrize(
    "recipe",
    [
        ["--recipe", "default"],
        ["--recipe", "paper"],
        ["--set", "frames=2", "--set", "step=1"],
        ["--set", "combine=min"],
        ["--set", "cue=signed"],
        ["--set", "cue=distances", "--set", "offsets=-3,-1,1,3"],
        ["--set", "cue=cues:from_the_median", "--set", "offsets=3,-1,1,-3"],
        ["--set", "cue=cues:with_looks"],
    ],
)
def test_a_planted_map_is_the_one_that_motionmaps_makes_of_the_same_flight(recipe):
    """The camera pans 2 px a frame. Two drones fly over the scene, one fast and one slow."""
    world, rng, frames = texture(340, 200), np.random.default_rng(0), range(7)
    sprites = [
        Template(side, [render(shapes.multirotor(rng), view(1, 0.6, 0), side)]).painted(0, side, paint, (0,) * 3, False)
        for paint, side in (((245,) * 3, 22), ((15,) * 3, 40))
    ]
    sprites = [blurred(sprite, 0.5, (0, 0)) for sprite in sprites]
    paths = [np.array([90, 60]) + np.outer(frames, [7.3, 1.2]), np.array([220, 130]) + np.outer(frames, [-0.8, 1.1])]
    clean = [world[:, 2 * i : 2 * i + 320].copy() for i in frames]
    flown = [frame.copy() for frame in clean]
    for i in frames:
        for sprite, path in zip(sprites, paths, strict=True):
            paste(flown[i], sprite, path[i] - [2 * i, 0] - np.array(sprite.shape[1::-1]) / 2)
    write_pictures(Path("data/clean"), clean)
    write_pictures(Path("data/flown"), flown)
    build("data", "cache", "--lossless", *recipe)
    cache = yolomg.open_cache("cache")
    settings = MotionRecipe(**cache.recipe.settings).allowing(cache.recipe.settings.get("cue", ()))

    def motion_in(video, i):
        return departure(cache[video].motion(i), settings.rest)

    for i in (0, 3, 6):  # The first and last have one neighbour.
        moments = np.clip([i - settings.step, i, i + settings.step], 0, 6)
        flights = [
            Flight([sprite] * 3, path[moments] - [2 * i, 0]) for sprite, path in zip(sprites, paths, strict=True)
        ]
        used = dict.fromkeys(planter.slips(cache["clean"].alignment(i).status, rng), (0, 0))
        frame, motion = draw_flights(cache["clean"].frame(i), motion_in("clean", i), flights, settings, used)
        truth = motion_in("flown", i)
        assert np.abs(frame - cache["flown"].frame(i).astype(int)).max() <= 1
        assert np.corrcoef(motion.ravel(), truth.ravel())[0, 1] > 0.97
        assert int(motion.max()) == pytest.approx(int(truth.max()), rel=0.1) and truth.max() > 20


def test_a_planted_map_is_the_same_wherever_in_memory_it_is_made():
    frame, kept = texture(128, 128), []
    sample = empty(frame)._replace(motion=frame[..., 0] // 16, class_id=np.zeros(0, int))
    for seed in range(60):
        maps = set()
        for _ in range(3):
            kept.append(np.empty(16 * len(kept) + 2000, np.uint8))  # Moves the next allocations.
            again = planter.Planter(["drone"]).plant(sample, MotionRecipe(), ALIGNED, np.random.default_rng(seed))
            maps.add(again.motion.tobytes())
        assert len(maps) == 1


def test_with_flying_planted_birds_get_boxes_that_only_the_last_heat_learns():
    from yolomg.model.centre_head import CentreHead

    sample = empty(np.full((128, 128, 3), 150, np.uint8))._replace(class_id=np.zeros(0, int))
    plant = planter.Planter(["drone"], flying=True).plant
    samples = [plant(sample, MotionRecipe(), ALIGNED, np.random.default_rng(seed)) for seed in range(30)]
    heats = CentreHead(8, 4, 1, 32, flying=True).assign(samples)["heat"].numpy()
    seen = {
        (int(class_id), *(heat[int((y1 + y2) / 8), int((x1 + x2) / 8)] > 0.95).tolist())
        for one, heat in zip(samples, heats, strict=True)
        for (x1, y1, x2, y2), class_id in zip(one.boxes, one.class_id, strict=True)
    }
    assert seen == {(0, True, True), (-1, False, True)}


def test_a_rod_seen_end_on_is_round_and_from_the_side_is_long():
    rod = [Part([[-1, 0, 0], [1, 0, 0]], 0.25, np.full(3, 200.0))]
    beside, end_on = (render(rod, view(yaw, 0, 0), 40) for yaw in (0, np.pi / 2))
    assert beside.shape[:2] == (8, 40) and end_on.shape[:2] == (40, 40)
    assert end_on[..., 3].mean() / 255 == pytest.approx(np.pi / 4, abs=0.04)
    assert end_on[20, 20].tolist() == [200, 200, 200, 255]


def test_a_template_that_is_painted_later_looks_as_if_it_had_been_drawn_in_those_colours():
    paint, trim = np.array([230.0, 40, 90]), np.array([20.0, 160, 60])
    for seed, shape in enumerate([shapes.multirotor, shapes.fixed_wing, shapes.vehicle, shapes.person] * 3):
        parts, attitude = shape(np.random.default_rng(seed)), view(seed, 0.5, 0.1)
        coloured = [part._replace(colour=part.colour @ [paint / 255, trim / 255, np.ones(3)]) for part in parts]
        later = Template(30, [render(parts, attitude, 30)]).painted(0, 30, paint, trim, mirrored=True)
        assert np.abs(later * [1, 1, 1, 255] - render(coloured, attitude, 30)[:, ::-1]).max() < 3


def test_a_template_depends_on_its_seed_and_number_and_not_on_what_was_drawn_before(monkeypatch):
    monkeypatch.setattr(bank, "STOCK", {kind: (draw, 4) for kind, (draw, _) in bank.STOCK.items()})
    (full := bank.Bank(0)).fill()
    pictures = {key: template.poses[0].tobytes() for key, template in full.drawn.items()}
    assert len(set(pictures.values())) == 4 * len(bank.STOCK)
    for key, picture in pictures.items():
        assert (
            bank.Bank(0).template(*key).poses[0].tobytes() == picture != bank.Bank(1).template(*key).poses[0].tobytes()
        )


def test_targets_span_the_sizes_show_in_their_boxes_and_sometimes_hover(monkeypatch):
    monkeypatch.setattr(planter, "NON_TARGETS", 0)
    for share in "EDGE_SHARE", "ROAD_SHARE", "NIGHT_SHARE", "BLEMISHED_SHARE":
        monkeypatch.setattr(planter, share, 0)
    monkeypatch.setattr(screen, "FALSE_COLOUR_SHARE", 0)
    longer, still, peaks = [], [], []
    for sample in (planted(seed, np.full((128, 128, 3), 120, np.uint8)) for seed in range(150)):
        change = np.abs(cv2.cvtColor(sample.frame, cv2.COLOR_RGB2GRAY) - np.median(sample.frame))
        for x1, y1, x2, y2 in sample.boxes.round().astype(int):
            peaks.append(change[y1:y2, x1:x2].max())
            still.append(sample.motion[y1:y2, x1:x2].max() <= change[y1:y2, x1:x2].max() / 20)
        for box in sample.boxes:
            x1, y1, x2, y2 = np.maximum(box + (6 + sides(box).max() / 3) * np.array([-1, -1, 1, 1]), 0).astype(int)
            change[y1:y2, x1:x2] = 0
        assert change.max() < 25 or not len(sample.boxes)
        longer += sides(sample.boxes).max(1).tolist()
    assert min(peaks) >= 3 and np.percentile(peaks, 5) >= 10  # The faintest are far specks, after compression.
    assert min(longer) <= 5 and 95 < max(longer) <= 122 and 0.05 < np.mean(still) < 0.5


def test_non_targets_are_drawn_into_frame_and_map_and_get_no_box(monkeypatch):
    monkeypatch.setattr(planter, "TARGETS", 0)
    for share in "MISALIGNED_SHARE", "ROAD_SHARE", "NIGHT_SHARE":
        monkeypatch.setattr(planter, share, 0)
    monkeypatch.setattr(planter, "NON_TARGETS", 3)
    for kind in list(planter.NON_TARGET_SHARES):
        monkeypatch.setattr(planter, "NON_TARGET_SHARES", {kind: 1})
        samples = [planted(seed, texture(128, 128)) for seed in range(16)]
        assert not any(len(sample.boxes) for sample in samples)
        assert (max(s.motion.max() for s in samples) > 5) == (kind != "speck"), kind  # Specks lie still.


@pytest.mark.parametrize(
    ("classes", "drone", "bird"),
    [
        (["bird", "drone"], 1, 0),
        (["UAVs", "kite", "Birds"], 0, 2),
        (["non-drone", "drone"], 1, None),
        (["quadcopter"], 0, None),
        (["target"], 0, None),
    ],
)
def test_a_planted_thing_takes_the_class_of_its_name(monkeypatch, classes, drone, bird):
    def class_ids(drones, birds):
        monkeypatch.setattr(planter, "TARGETS", drones)
        monkeypatch.setattr(planter, "NON_TARGET_SHARES", {"bird": birds})
        samples = [planted(seed, np.full((128, 128, 3), 120, np.uint8), classes=classes) for seed in range(6)]
        return {class_id for sample in samples for class_id in sample.class_id.tolist()}

    assert class_ids(2, 0) == {drone} and class_ids(0, 2) == {bird} - {None}


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        *((classes, "named for drones") for classes in (["bird"], ["kite", "jet"], ["fixed-wing", "helicopter"])),
        *((["drone", other], "any of") for other in ("Hexacopter", "small drone", "fixed_wing")),
    ],
)
def test_planting_is_refused_where_the_class_is_in_doubt(classes, cause):
    with pytest.raises(yolomg.InputError, match=cause):
        planter.Planter(classes)


def test_a_caches_classes_reach_the_planter_and_a_blank_map_gets_no_target_that_only_motion_reveals():
    write_pictures(Path("ground"), [np.random.default_rng(0).integers(256, size=(160, 160, 3), dtype=np.uint8)] * 4)
    build(write_descriptor(Path(), videos="ground", labels=None, no_targets=True, classes=["kite", "drone"]), "cache")

    def whole_sides(blank):
        crops = yolomg.CropDataset("cache", crop=128, plant=1, blank=blank, scale=1, rotate=0, structures=0)
        items = [crops.set_epoch(epoch) or crops[i] for epoch in range(12) for i in range(4)]
        assert {int(class_id) for item in items for class_id in item["class_ids"]} == {1}
        assert any(item["motion"].any() for item in items) != blank
        boxes = np.vstack([item["boxes"] for item in items])
        return sides(boxes[(boxes.min(1) > 0) & (boxes.max(1) < 128)]).max(1)

    assert whole_sides(blank=0).min() < 14 and whole_sides(blank=1).min() > 18


def test_cutouts_are_planted_and_opaque_pictures_are_refused():
    Path("mine").mkdir()
    with pytest.raises(yolomg.InputError, match="found 0"):
        planter.Planter(["drone"], "mine")
    picture = np.zeros((300, 400, 4), np.uint8)
    picture[100:200, 100:300] = (0, 255, 0, 255)
    Image.fromarray(picture).save("mine/Green.PNG")
    samples = [planted(seed, np.full((128, 128, 3), 60, np.uint8), "mine") for seed in range(20)]
    middles = [s.frame[int(y1 + y2) // 2, int(x1 + x2) // 2] for s in samples for x1, y1, x2, y2 in s.boxes]
    assert 0.3 < np.mean([green > 2 * int(red) + 20 for red, green, _ in middles]) < 0.9
    hidden = [planted(seed, np.full((128, 128, 3), 125, np.uint8), "mine") for seed in range(20)]  # As bright as green.
    assert sum(len(s.boxes) for s in hidden) < 0.85 * len(middles)
    Image.fromarray(picture[..., :3]).save("mine/photo.jpg")
    with pytest.raises(yolomg.InputError, match=r"photo\.jpg.*transparent"):
        planter.Planter(["drone"], "mine")


def test_only_footage_declared_empty_serves_as_a_background(own_dataset):
    build(own_dataset.parent / "b.mp4", "unlabelled")
    with pytest.raises(yolomg.InputError):
        yolomg.CropDataset("unlabelled", plant=1)
    assert "no_targets" in run("refilm", "unlabelled", "--out", "wide", ok=False)
    build(write_descriptor(own_dataset.parent, videos="b.mp4", labels=None, no_targets=True), "empty")
    assert not any(len(item["boxes"]) for item in yolomg.CropDataset("empty", crop=96))
    assert sum(len(item["boxes"]) for item in yolomg.CropDataset("empty", crop=96, plant=1)) > 3

    run("refilm", "empty", "--out", "wide", "--videos", 1)
    build("wide", "refilmed")
    (clip,) = yolomg.open_cache("refilmed").split("train").clips
    assert len(clip.labelled()) == 12 and clip.frame(0).std() > 5 and not np.array_equal(clip.frame(0), clip.frame(5))


def test_refilming_at_another_size_keeps_each_box_on_its_target(zarr_cache):
    run("refilm", zarr_cache, "--out", "large", "--videos", 1, "--zoom", 2)
    build("large", "enlarged")
    (clip,), source = yolomg.open_cache("enlarged").split("train").clips, yolomg.open_cache(zarr_cache)["a"]
    assert (clip.width, clip.height) == (2 * source.width, 2 * source.height)
    differences = [
        cv2.absdiff(cv2.resize(source.frame(i), None, fx=2, fy=2), clip.frame(0)).mean() for i in source.stored
    ]
    assert clip.boxes(0) == pytest.approx(2 * source.boxes(int(np.argmin(differences))), abs=0.01)


def test_cars_lie_along_their_road_and_drive_along_it():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        road = roads.any_road(128, rng)._replace(middle=np.array([64, 64]), car_px=20)
        scene = Scene(np.full((128, 128, 3), 120, np.uint8), np.empty((0, 4)), {}, 2, False, rng)
        for _ in range(8):
            scene.add_car(bank.car(np.random.default_rng(1)), road)
        assert scene.flights
        for sprites, centres in scene.flights:
            along, across = np.abs(road.axes @ np.subtract(centres[2], centres[0]))
            spreads = (np.argwhere(sprites[1][..., 3] > 0.5)[:, ::-1] @ road.axes.T).std(0)
            assert along > 2 * across and spreads[0] > spreads[1]
            assert abs(road.axes[1] @ (centres[1] - road.middle)) < road.lanes / 2 * roads.LANE_WIDTH * road.car_px
