"""An edit changes the tracks that it names, as they were seen, or else nothing."""

import random
from pathlib import Path

import numpy as np
import pytest
from factories import panning, texture
from reviews import box_around, labels_of, latest, on_cross, predicted
from sites import FRAMES, cross_at, site_video

from yolomg.core.boxes import centres, sides
from yolomg.demo.footage import write_video
from yolomg.results.review import Review
from yolomg.review import following
from yolomg.review.app import review_app


class Tab:
    """Talks to a server of its own, and knows only the board that it last loaded."""

    def __init__(self):
        self.client = review_app(Review(Path("results")), "key").test_client()
        self.load()

    def load(self):
        self.board = self.client.get("/board?token=key").json
        self.cards = {card["id"]: card for card in self.board["cards"]}

    def send(self, action, ids=(), **body):
        named = {"ids": list(ids), "seen": {id: self.cards[id]["version"] for id in ids}}
        response = self.client.post(f"/{action}?token=key", json=named | body)
        self.load()
        return response

    def point_at(self, frame, box):
        box = np.resize(box, 4).tolist()
        return self.send("follow", video=self.board["videos"][0]["key"], frame=frame, box=box)


def test_random_edits_from_two_stale_tabs_do_what_a_plain_model_does(north):
    """The model keeps each track's frames and verdict, with a count of the edit that last changed it."""
    review = predicted({north: [on_cross(0), on_cross(1)]})
    rng, tabs, done = random.Random(0), [Tab(), Tab()], []
    model = {latest(review, lane + 1): (lane, range(FRAMES), None, 0) for lane in (0, 1)}
    looked_at, refused = dict.fromkeys(tabs, model), 0
    for turn in range(1, 100):
        tab, edit, action = rng.choice(tabs), f"{turn:012x}", rng.choice(["judge", "split", "join", "undo"])
        id = rng.choice(sorted(seen := looked_at[tab]))
        lane, frames, verdict, _ = seen[id]
        later = [other for other, (its_lane, its, *_) in seen.items() if (its_lane, its.start) == (lane, frames.stop)]
        if action == "undo" and done:
            event, after, expected = rng.choice(done[-3:])
            body = {"event": event}
        elif action == "split" and len(frames) > 1:
            body = {"ids": [id], "frame": (cut := rng.choice(frames[1:]))}
            parts = range(frames.start, cut), range(cut, frames.stop)
            after = {id: None} | {f"{edit}-{n}": (lane, part, None, turn) for n, part in enumerate(parts)}
        elif action == "join" and later:
            body, (_, its, its_verdict, _) = {"ids": [id, *later]}, seen[later[0]]
            joined = lane, range(frames.start, its.stop), verdict if verdict == its_verdict else None, turn
            after = dict.fromkeys(body["ids"]) | {f"{edit}-0": joined}
        else:
            action, body = "judge", {"ids": [id], "verdict": rng.choice(["drone", "bird", "nothing", None])}
            after = {id: (lane, frames, body["verdict"], turn)}
        expected = expected if action == "undo" else {id: seen[id] for id in body["ids"]}
        is_fresh = all(model.get(id) == state for id, state in expected.items())
        assert tab.send(action, id=edit, **body).status_code == (200 if is_fresh else 409), f"{turn=}, {action=}"
        if is_fresh:
            done.append((edit, {id: model.get(id) for id in after}, after))
            model = {id: state for id, state in (model | after).items() if state}
        looked_at[tab], refused = model, refused + (not is_fresh)
        shown = {id: (card["frames"], card["verdict"]) for id, card in tab.cards.items()}
        assert shown == {id: ([frames[0], frames[-1]], verdict) for id, (_, frames, verdict, _) in model.items()}, (
            f"{turn=}, {action=}"
        )
        if any(verdict for _, _, verdict, _ in model.values()):
            labels, kinds = labels_of(), {"drone": 0, "bird": -1, None: -2}
            assert sorted(zip(labels.frame, centres(labels.xyxy)[:, 1], labels.class_id, strict=True)) == sorted(
                (n, cross_at(n, lane)[1], kinds[verdict])
                for lane, frames, verdict, _ in model.values()
                for n in frames
                if verdict != "nothing"
            ), f"{turn=}, {action=}"
    assert 10 < refused < 70


def test_bad_edits_are_refused_and_save_nothing(north):
    review, tab = predicted({north: [on_cross(0), on_cross(1)]}), Tab()
    one, other = tab.cards
    for response in (
        tab.send("remove", [one]),
        tab.send("join", [one, other]),
        tab.send("split", [one], frame=0),
        tab.send("correct", [one], frame=FRAMES, box=[0, 0, 9, 9]),
        tab.send("correct", [one], frame=3, box=[500, 0, 600, 9]),
        tab.send("undo"),
        tab.point_at(3, (500, 9)),
        tab.point_at(3, (170, 15)),
        tab.point_at(3, cross_at(3, 0)),
    ):
        assert response.status_code in (400, 409) and response.text.endswith("."), response.request.url
    assert not review.log.path.exists()


def test_a_deleted_log_is_reported_and_can_be_put_back(north):
    review, tab = predicted({north: [on_cross(0)]}), Tab()
    tab.send("judge", tab.cards, verdict="drone")
    review.log.path.unlink()
    assert tab.send("judge", tab.cards, verdict="bird").status_code == 409
    (copy,) = review.log.path.parent.glob("recovered-*.jsonl")
    assert str(copy) in tab.board["losses"][0] and [card["verdict"] for card in tab.cards.values()] == [None]
    copy.rename(review.log.path)
    tab.load()
    assert [card["verdict"] for card in tab.cards.values()] == ["drone"]


def test_a_second_click_extends_the_first_up_to_a_track_and_can_be_removed(north, monkeypatch):
    monkeypatch.setattr(following, "LONGEST_SECONDS", 6 / 30)
    site_video(north)  # The shipped weights take the fixture's thin crosses for signs of a display in some frames.
    predicted({north: [on_cross(0, range(20, FRAMES))]})
    tab = Tab()
    for frame, span in ((4, [0, 10]), (15, [0, 19])):
        tab.point_at(frame, cross_at(frame, 0))
        ((id, card),) = ((id, card) for id, card in tab.cards.items() if card["added"])
        assert card["frames"] == span, f"{frame=}"
    assert np.abs(centres(labels_of().targets()) - [cross_at(n, 0) for n in range(20)]).max() < 3
    tab.send("remove", [id])
    assert len(tab.cards) == 1 and not labels_of().labelled.any()


def test_a_click_is_not_followed_through_a_cut_or_once_its_drone_has_gone():
    film = [*panning(20, 192, 160)[:10], *panning(20, 192, 160, seed=1)[10:]]
    write_video(Path("cut.mp4"), film)
    write_video(Path("gone.mp4"), [*film[:10], *(texture(212, 160)[:, n : n + 192] for n in range(10, 20))])
    for name in ("cut", "gone"):
        predicted({f"{name}.mp4": []}, frames=20)
        tab = Tab()
        video = next(video["key"] for video in tab.board["videos"] if video["name"] == name)
        assert tab.send("follow", video=video, frame=4, box=[104, 30, 114, 40]).status_code == 200, name
        labels = labels_of(name, 20)
        assert {*range(8)} <= {*labels.frame[labels.class_id == 0]} <= {*range(10)}, name
        assert name == "gone" or labels.frame.max() == 9


def test_drawn_boxes_set_the_size_and_the_frames_between_them_are_interpolated(north):
    predicted({north: []})
    tab = Tab()
    tab.point_at(0, box_around(cross_at(0, 0), (10, 6)))
    assert np.allclose(sides(labels_of().targets()), (20, 12), rtol=0.3) and len(labels_of().targets()) == FRAMES
    tab.send("correct", tab.cards, frame=20, box=box_around(cross_at(20, 0), (20, 12)).tolist())
    assert np.allclose(sides(labels_of().targets())[[0, 20]], [(20, 12), (40, 24)])
    assert np.allclose(sides(labels_of().targets())[[10, 23]], [(30, 18), (40, 24)], rtol=0.3)
    assert np.abs(centres(labels_of().targets()) - [cross_at(n, 0) for n in range(FRAMES)]).max() < 3

    tab.send("remove", tab.cards)
    tab.point_at(2, box_around((170, 15)))
    tab.send("correct", tab.cards, frame=22, box=box_around((130, 15), (17, 5)).tolist())
    assert np.allclose(labels_of().targets(), [box_around((170 - 2 * n, 15), (7 + n / 2, 5)) for n in range(21)])


def test_correcting_single_boxes_leaves_the_rest_of_a_fast_and_curved_track_alone(north):
    true = {n: (box_around((8 * n + 3, 20 + n * n / 5), (3, 3)), 0.9) for n in range(FRAMES)}
    predicted({north: [true | {n: (true[n][0] + shift, 0.9) for n, shift in ((4, 2), (18, 30))}]})
    tab = Tab()
    tab.send("judge", tab.cards, verdict="drone")
    for frame in (4, 18):
        tab.send("correct", tab.cards, frame=frame, box=true[frame][0].tolist())
    assert np.allclose(labels_of().targets(), [box for box, _ in true.values()], atol=1)


@pytest.mark.parametrize(("faint", "drawn"), [(range(8, 14), [10]), ((), [8, 13])])
def test_a_stretch_that_strayed_is_put_back_on_the_drone(north, faint, drawn):
    predicted({north: [on_cross(0) | on_cross(0, range(8, 14), shift=40, faint=faint)]})
    tab = Tab()
    tab.send("judge", tab.cards, verdict="drone")
    for frame in drawn:
        tab.send("correct", tab.cards, frame=frame, box=box_around(cross_at(frame, 0)).tolist())
    assert np.allclose(labels_of().targets(), [box_around(cross_at(n, 0)) for n in range(FRAMES)])
