"""Verdicts are kept, stay with their tracks, and make a dataset. Only the page may give them."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from factories import ROOT, build, run
from reviews import on_cross, predicted
from sites import FRAMES, cross_at, site_video

import yolomg
from yolomg.core.boxes import centres
from yolomg.datasets.reviewed import reviewed_dataset
from yolomg.results.review import Edit, Review
from yolomg.review import edits
from yolomg.review.app import review_app
from yolomg.review.serving import open_server

pytestmark = pytest.mark.usefixtures("blank_plots")


def lanes(review, video="north"):
    """The ids of its tracks, from the top down."""
    ids = [id for id, card in review.cards().items() if review.videos()[card.video].name == video]
    return sorted(ids, key=lambda id: review.track(id).boxes[0][1])


def judged(folder):
    review = Review(folder)
    return {id: (card.verdict, review.track(id).boxes) for id, card in review.cards().items() if card.verdict}


@pytest.fixture
def client(north):
    """Returns a client of a server whose token is `key`, and whose one track is unjudged."""
    return review_app(predicted({north: [on_cross(0)]}), "key").test_client()


def test_nothing_is_served_without_the_token(client):
    [track] = Review(Path("results")).cards()
    for path in ("/", "/board", "/static/cards.js", f"/loop/{track}"):
        statuses = [client.get(f"{path}{query}", buffered=True).status_code for query in ("", "?token=é", "?token=key")]
        assert statuses == [403, 403, 200], path


def test_only_its_own_page_is_answered(client):
    asked = {"ids": list(Review(Path("results")).cards()), "verdict": "bird"}
    assert client.get("/board?token=key", headers={"Host": "rebound.example"}).status_code == 400
    assert client.post("/judge?token=key", json=asked, headers={"Origin": "http://localhost:1"}).status_code == 403
    assert client.post("/judge?token=key", data=json.dumps(asked), content_type="text/plain").status_code == 415
    assert client.post("/judge?token=key", json=asked | {"verdict": "cat"}).status_code == 400
    assert not judged(Path("results"))
    assert client.post("/judge?token=key", json=asked, headers={"Host": "localhost:9999"}).status_code == 200


def test_no_path_leads_to_a_file(client):
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/loop/..%2fverdicts.jsonl", "/frame/summary.json/0"):
        assert client.get(f"{path}?token=key").status_code == 404, path


def test_the_server_listens_only_on_this_machine_and_has_a_long_token(results):
    server, address = open_server(results, None, 0)
    assert server.socket.getsockname()[0] == "127.0.0.1" and len(address.partition("token=")[2]) >= 32
    server.server_close()


def test_no_later_predict_discards_or_moves_a_verdict(results):
    review = Review(results)
    review.judge(lanes(review)[:1], "bird", "page")
    before = judged(results)
    run("predict", "site", "--out", results, "--overwrite")
    assert judged(results) == before and len(Review(results).cards()) == 4
    site_video(Path("site/north.mp4"), seed=7)
    run("predict", "site", "--out", results, "--overwrite")
    assert judged(results) == before and len(Review(results).cards()) == 6  # Its unjudged neighbour is kept too.


def test_any_run_of_verdicts_undos_and_kills_reads_back_as_it_was_given(results):
    rng, tabs, states, events = random.Random(0), [Review(results), Review(results)], [{}], []
    for turn in range(60):
        (tab := rng.choice(tabs)).refresh()
        if states[1:] and rng.random() < 0.3:
            tab.undo(events.pop().id, Edit("page")), states.pop()
        else:
            ids, verdict = rng.sample(sorted(tab.cards()), 2), rng.choice(["drone", "bird", "nothing"])
            events.append(tab.judge(ids, verdict, "page")), states.append(states[-1] | dict.fromkeys(ids, verdict))
        if rng.random() < 0.2:
            with tab.log.path.open("a") as log:
                log.write('{"verdicts": {"cut off')
        assert {id: verdict for id, (verdict, _) in judged(results).items()} == states[-1], f"{turn=}"


def test_results_without_verdicts_are_no_dataset(results):
    assert "yolomg review" in build(results, "cache", ok=False)


@pytest.fixture(params=["bird", "nothing", None])
def second_verdict(request, north):
    """Builds `cache` from a review of both crosses. The first is a drone, and the second has this verdict."""
    review = predicted({north: [on_cross(0), on_cross(1)]})
    for id, verdict in zip(lanes(review), ("drone", request.param), strict=True):
        review.judge([id], verdict, "page")
    build("results", "cache")
    return request.param


def test_in_reviewed_results_a_bird_is_ignored_and_an_unjudged_track_is_excused(second_verdict):
    labels = yolomg.open_cache("cache")["north"].labels
    for frame in range(FRAMES):
        assert centres(labels.of(frame)[0]).tolist() == [cross_at(frame, 0).tolist()], f"{frame=}"
        assert len(labels.ignored(frame)) == (second_verdict == "bird"), f"{frame=}"
        assert len(labels.excused(frame)) == (second_verdict is None), f"{frame=}"


def test_a_box_on_a_rejected_track_is_a_false_alarm_and_one_on_an_unjudged_track_is_not(second_verdict):
    both_crosses = [
        {"image_id": f"north/{frame}", "category_id": 1, "bbox": [x - 7, y - 5, 14, 10], "score": 0.9}
        for frame in range(FRAMES)
        for x, y in (cross_at(frame, lane).tolist() for lane in (0, 1))
    ]
    Path("found.json").write_text(json.dumps(both_crosses))
    result = yolomg.evaluate("found.json", cache="cache", split="reviewed")
    assert (result.precision, result.recall) == (0.5 if second_verdict else 1, 1)


def test_reviewed_results_of_the_shipped_weights_can_be_scored_and_exported(results):
    review = Review(results)
    review.judge(lanes(review)[:1], "drone", "page")
    build(results, "cache")
    [clip] = yolomg.open_cache("cache").values()
    for frame in range(2, FRAMES):
        [box] = clip.boxes(frame)
        assert np.abs(centres(box) - cross_at(frame, 0)).max() < 3, f"{frame=}"
    origin = clip.record.review
    assert origin.boxes == "model-labelled" and {one["by"] for one in origin.verdicts} == {"page"}
    result = yolomg.evaluate("pretrained", cache="cache", split="reviewed", link=True, confidence=0.15)
    assert (result.precision, result.recall) == (1, 1)
    run("cache", "export", "cache", "export", "--format", "yolo")
    assert len(list(Path("export").rglob("*.jpg"))) == FRAMES


def test_a_video_whose_verdicts_were_undone_teaches_nothing(results):
    review = Review(results)
    (other,) = {footage.name for footage in review.videos().values()} - {"north"}
    review.judge(lanes(review), "drone", "page")
    last = review.judge(lanes(review, other), "nothing", "page")
    build(results, "cache")
    review.undo(last.id, Edit("page"))
    for cache in ("cache", "fresh"):
        build(results, cache)
        labelled = {name: len(clip.labelled()) for name, clip in yolomg.open_cache(cache).items()}
        assert labelled == {"north": FRAMES, other: 0}, cache
        assert yolomg.evaluate("pretrained", cache=cache, split="reviewed").frames == FRAMES, cache


def test_a_video_that_has_gone_is_explained(results):
    review = Review(results)
    review.judge(review.cards(), "drone", "page")
    Path("site/north.mp4").unlink()
    assert "with --data" in build(results, "cache")


def test_a_released_review_opens_whole_and_can_be_carried_on():
    """The fixture was made by the server of format version 1, and `expected.json` by its dataset."""
    shutil.copytree(ROOT / "tests/fixtures/v1-review", "old")
    expected, log = json.loads(Path("old/expected.json").read_text()), Path("old/results/review/verdicts.jsonl")
    lines, review = log.read_bytes(), Review(Path("old/results"))
    assert {id: card.verdict for id, card in review.cards().items()} == expected["verdicts"]
    build("old/results", "cache")
    assert {name: clip.labels.to_json() for name, clip in yolomg.open_cache("cache").items()} == expected["labels"]

    parts = [id for id, card in review.cards().items() if card.origin == "split"]
    joined = edits.join(review, parts, Edit("page"))
    assert review.track(joined.tracks[0].note.id).origin == "model"
    review.undo(joined.id, Edit("page"))
    shutil.rmtree("old/results/.records")
    assert {id: card.verdict for id, card in Review(review.folder).cards().items()} == expected["verdicts"]
    assert log.read_bytes().startswith(lines)


def test_a_renamed_video_is_found_by_its_content(results):
    review = Review(results)
    review.judge(lanes(review), "drone", "page")
    Path("site").rename("elsewhere"), Path("elsewhere/north.mp4").rename("elsewhere/monday.mov")
    site_video(Path("elsewhere/north.mp4"), seed=7)
    assert {Path(found.paths[0]).name for found in review.look_in(Path("elsewhere"))} >= {"monday.mov"}
    assert reviewed_dataset(results, Path("elsewhere")).find_videos()["north"].name == "monday.mov"


def test_overwriting_a_released_review_keeps_its_unjudged_tracks():
    shutil.copytree(ROOT / "tests/fixtures/v1-review", "old")
    site_video(Path("other.mp4"), crosses=0, frames=6)
    run("predict", "other.mp4", "--out", "old/results", "--overwrite")
    verdicts = {id: card.verdict for id, card in Review(Path("old/results")).cards().items()}
    assert verdicts.items() >= json.loads(Path("old/expected.json").read_text())["verdicts"].items()
