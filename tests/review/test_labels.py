"""No box is lost, doubled or turned into background by twins, crossings or a later `predict`."""

from pathlib import Path

import numpy as np
import pytest
from factories import build
from reviews import box_around, labels_of, latest, on_cross, predicted
from sites import FRAMES

import yolomg
from yolomg.core.labels import EXCUSED, IGNORED
from yolomg.results.review import Edit, Review
from yolomg.review.app import review_app
from yolomg.review.trajectories import added_track, path_of


def counts(labels):
    """Returns the numbers of targets, of ignored objects and of excused boxes."""
    return [int((labels.class_id == kind).sum()) for kind in (0, IGNORED, EXCUSED)]


def add_twin(review, id, verdict):
    """Saves an added track on top of another, as a click of format version 1 could."""
    path = path_of(track := review.track(id))
    twin = added_track(path._replace(boxes=path.boxes + 2), track.video)
    twin.note.id = "twin"
    with review.editing(edit := Edit("page")):
        return review.write(edit, {"twin": verdict}, [twin])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("drone", "nothing", [0, 0, 0]), ("bird", "drone", [FRAMES, 0, 0]), ("drone", "drone", [FRAMES, 0, 0])],
)
def test_of_two_runs_verdicts_on_one_target_the_later_counts(north, first, second, expected):
    for shift, verdict in ((0, first), (2, second)):
        review = predicted({north: [on_cross(0, shift=shift)]})
        review.judge([latest(review, 1)], verdict, "page")
    assert counts(labels_of()) == expected


@pytest.mark.parametrize("verdicts", [("drone", "nothing"), ("nothing", "drone"), ("drone", "drone"), ("drone", None)])
@pytest.mark.parametrize("is_twin_later", [False, True])
def test_a_drone_with_an_added_twin_is_one_target_whichever_is_rejected(north, verdicts, is_twin_later):
    review = predicted({north: [on_cross(0)]})
    add_twin(review, id := latest(review, 1), "drone")
    for track, verdict in list(zip((id, "twin"), verdicts, strict=True))[:: 1 if is_twin_later else -1]:
        review.judge([track], verdict, "page")
    assert counts(labels_of()) == [FRAMES, 0, 0]


@pytest.mark.parametrize("is_overwritten", [False, True])
def test_drones_that_cross_or_fly_together_keep_every_box(north, is_overwritten):
    crossing = {n: (box_around((150 - 5 * n, 30)), 0.9) for n in range(FRAMES)}
    review = predicted({north: [on_cross(0), on_cross(0, shift=2), crossing]})
    review.judge(review.cards(), "drone", "page")
    if is_overwritten:
        predicted({north: [{n: (box + 1, score) for n, (box, score) in crossing.items()}]})
    assert counts(labels_of()) == [3 * FRAMES, 0, 0]


@pytest.mark.parametrize("later", ["another video", "no link", "other boxes", "fewer frames"])
def test_an_unjudged_track_stays_excused_whatever_is_predicted_next(north, later):
    review = predicted({north: [on_cross(0), on_cross(1)]})
    review.judge([latest(review, 1)], "drone", "page")
    again = {"another video": {"site/south.mp4": []}, "other boxes": {north: [on_cross(1, shift=1)]}}
    review = predicted(again.get(later, {north: []}), 5 if later == "fewer frames" else FRAMES, later != "no link")
    assert counts(labels_of()) == [FRAMES, 0, FRAMES] and labels_of().labelled.all()
    cards = review_app(review, "key").test_client().get("/board?token=key").json["cards"]
    assert sum(not card["superseded"] for card in cards) == 2


def test_frames_that_no_run_has_tracked_are_not_background(north):
    review = predicted({north: [on_cross(0, range(10))]}, frames=10)
    review.judge(review.cards(), "drone", "page")
    predicted({north: []}, link=False)
    assert labels_of().labelled.sum() == 10


@pytest.mark.parametrize("how", ["nothing", "undo"])
def test_taking_back_the_only_click_leaves_no_label_in_a_cache(north, how):
    review = predicted({north: [on_cross(0)]})
    click = add_twin(review, latest(review, 1), "drone")
    build("results", "cache")
    assert len(yolomg.open_cache("cache")["north"].labels.targets()) == FRAMES
    review.undo(click.id, Edit("page")) if how == "undo" else review.judge(["twin"], "nothing", "page")
    build("results", "cache")
    assert not len(yolomg.open_cache("cache")["north"].labelled())


def test_the_page_is_told_which_boxes_of_a_drone_are_excused(north):
    review = predicted({north: [on_cross(0, faint=range(5, 9))]})
    review.judge([id := latest(review, 1)], "drone", "page")
    client = review_app(Review(Path("results")), "key").test_client()
    (card,) = client.get("/board?token=key").json["cards"]
    boxes = client.get(f"/boxes/{card['video']}/0?token=key").json[id]
    assert card["doubtful"] == [[5, 8]] and [n for n in range(FRAMES) if boxes[str(n)][4] == "doubtful"] == [5, 6, 7, 8]
    assert np.array_equal((labels := labels_of()).frame[labels.class_id == EXCUSED], [5, 6, 7, 8])
