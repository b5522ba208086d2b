"""On a slow line and with two tabs, keys reach the track that they were meant for, and the export is the page."""

import json
import random
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from factories import build, run
from playwright.sync_api import expect
from reviews import box_around, labels_of, on_cross, predicted
from sites import FRAMES, cross_at

from yolomg.results.review import Review
from yolomg.review.serving import open_server

SLOW_LINE = """{
  // Each request and each answer waits for a seeded time, and edits also wait for as long as `line.held` does.
  let seed = 1;
  const send = fetch, pause = () => new Promise((go) => setTimeout(go, (seed = (seed * 48271) % 2147483647) % 40));
  window.line = { hold() { this.held = new Promise((go) => (this.release = go)); } };
  window.fetch = async (path, options) => {
    if (path.startsWith("frame") ? line.frames : options?.method) await line.held;
    if (!options?.method) return send(path, options);
    await pause();
    return send(path, options).finally(pause);
  };
}"""
EVERY_BOX = """async (frames) => {
  await Promise.all(link.outbox.map((edit) => edit.done));
  await reload();
  const boxes = [];
  for (let frame = 0; frame < frames; frame++) {
    goTo(frame);
    while (view.loading) await new Promise((go) => setTimeout(go));
    boxes.push(...boxesShown().map(({ card, box, role }) => [frame, box, card.verdict, ROLES[role]?.[0] ?? ""]));
  }
  return [boxes, $("#about").textContent];
}"""


@pytest.fixture
def open_tab(browser, north):
    """Returns a function that opens a tab on one server. The video has a track on one cross, and two on the other."""

    def open_tab():
        page = context.new_page()
        page.on("pageerror", lambda fault: faults.append(fault))
        page.goto(address)
        page.wait_for_selector(".card")
        return page

    predicted({north: [on_cross(0, faint=range(3, 7)), on_cross(1, range(5)), on_cross(1, range(18, FRAMES))]})
    (server, address), faults = open_server(Path("results"), None, 0), []
    Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with ExitStack() as stack:
        stack.callback(server.server_close), stack.callback(server.shutdown)
        context = stack.enter_context(
            browser.new_context(viewport={"width": 800, "height": 600}, reduced_motion="reduce")
        )
        context.add_init_script(SLOW_LINE)
        yield open_tab
    assert not faults


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def settle(page):
    page.evaluate("line.release?.(), Promise.all(link.outbox.map((edit) => edit.done))")


def choose(page, number):
    page.locator(".card", has_text=f"#{number}").first.click()


def go_to(page, frame):
    page.locator("#scrubber input").fill(str(frame))
    page.wait_for_selector(f"canvas[data-frame='{frame}']")


def drag(page, box):
    """Drags over a box in the video's pixels, or clicks if it is a point."""
    corner, ends = page.locator("canvas").bounding_box(), np.resize(box, (2, 2)).tolist()
    start, end = np.add(page.evaluate("(ends) => ends.map(toScreen)", ends), (corner["x"], corner["y"])).tolist()
    page.mouse.move(*start), page.mouse.down(), page.mouse.move(*end), page.mouse.up()


def verdicts():
    return {(card.note.number, *card.note.frames): card.verdict for card in Review(Path("results")).cards().values()}


def test_keys_do_not_wait_for_the_server_to_know_their_track(open_tab):
    page = open_tab()
    choose(page, 1)
    page.evaluate("line.hold()")
    press(page, "d u b x n u r")
    settle(page)
    assert verdicts()[1, 0, 23] == "bird" and sorted(map(str, verdicts().values())) == ["None", "bird", "nothing"]

    page.select_option("#filter", "verdict bird")
    page.focus("#filter")
    press(page, "Enter")
    go_to(page, 5)
    page.evaluate("line.hold(), (line.frames = true)")
    page.locator("#scrubber input").fill("12")
    press(page, "s d n b")
    settle(page)
    assert (verdicts()[1, 0, 11], verdicts()[1, 12, 23]) == ("drone", "nothing")

    before = verdicts()
    go_to(page, 12)
    drag(page, cross_at(12, 0))
    page.evaluate("line.hold(), (line.frames = false)")
    drag(page, cross_at(12, 1))
    press(page, "b")
    settle(page)
    assert verdicts() == before | {(None, 5, 17): "bird"}
    press(page, "u Delete")
    settle(page)
    assert verdicts() == before

    drag(page, box_around(cross_at(12, 0), (12, 9)))
    press(page, "j d")
    settle(page)
    assert np.allclose(labels_of().of(12)[0], box_around(cross_at(12, 0), (12, 9)), atol=0.5)
    assert verdicts()[1, 0, 23] == "drone"


def test_a_tab_neither_undoes_nor_overwrites_what_another_has_done(open_tab):
    page, other = open_tab(), open_tab()
    press(page, "a")
    choose(other, 1), press(other, "d"), settle(other)
    expect(page.locator(".card.drone")).to_have_count(1)
    press(page, "n u u r"), settle(page)
    other.reload(), other.wait_for_selector(".card"), press(other, "u"), settle(other)
    assert verdicts() == {(1, 0, 23): "drone", (2, 0, 4): "nothing", (3, 18, 23): "nothing"}

    Path("results/review/verdicts.jsonl").unlink()
    expect(page.locator("#advice")).to_contain_text("has been deleted")
    expect(page.locator("#saved")).to_be_empty()
    expect(page.locator("#count")).to_have_text("3 left of 3")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_after_random_edits_in_two_tabs_the_export_is_what_both_show(open_tab, north, seed):
    rng, tabs = random.Random(seed), [open_tab(), open_tab()]
    for page in tabs:
        press(page, "Enter")
    for turn in range(20):
        if turn == 12:
            predicted({north: [on_cross(0, range(2, 20), shift=1)]})
        go_to(page := rng.choice(tabs), frame := rng.randrange(FRAMES))
        centre = cross_at(frame, rng.randrange(2))
        drag(page, rng.choice([centre, centre, box_around(centre, (9, 7))]))
        press(page, " ".join(rng.choices([*"dddbnxssjuur", "Delete"], k=rng.randint(1, 4))))
    for page in tabs:
        settle(page)
    review = Review(Path("results"))
    review.judge(review.found.keys() & review.cards().keys() or [*review.cards()][:1], "drone", "page")
    assert len(review.log.changes) > 20

    build("results", "cache")
    run("cache", "export", "cache", "export", "--format", "coco")
    (coco,) = (json.loads(path.read_text()) for path in Path("export").rglob("*train*.json"))
    frames = {image["id"]: int(Path(image["file_name"]).stem[-2:]) for image in coco["images"]}
    exported = sorted((frames[box["image_id"]], box["iscrowd"], *box["bbox"]) for box in coco["annotations"])
    for page in tabs:
        boxes, about = page.evaluate(EVERY_BOX, FRAMES)
        shown = sorted(
            (frame, not verdict or "excused" in words, x1, y1, x2 - x1, y2 - y1)
            for frame, (x1, y1, x2, y2), verdict, words in boxes
            if verdict in ("drone", None) and "left out" not in words
        )
        assert "not in the dataset" not in about and len(shown) == len(exported) > FRAMES / 2, f"tab {tabs.index(page)}"
        assert np.allclose(shown, exported, atol=0.02), f"tab {tabs.index(page)}"
