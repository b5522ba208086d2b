"""The review page, driven in Chromium against the real command."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from factories import YOLOMG, run
from playwright.sync_api import expect
from sites import FRAMES, site_video, smudge_at

from yolomg.core.boxes import centres
from yolomg.results.review import Review


@pytest.fixture
def serve(browser):
    """Returns a page on a new server, which is killed at the end, and that server."""

    def serve(*more):
        command = [*YOLOMG, "review", "results", "--port", "0", *more]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        page = stack.enter_context(browser.new_context()).new_page()
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line))))
        return page, server

    faults = []
    with ExitStack() as stack:
        yield serve
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text("Saved")


def verdicts():
    return sorted(card.verdict or "" for card in Review(Path("results")).cards().values())


def test_keys_judge_and_undo_and_it_survives_a_second_tab_and_a_kill(results, serve):
    page, server = serve()
    expect(page.locator("#count")).to_have_text("4 left of 4")
    expect(page.get_by_text("yolomg adapt results")).to_be_in_viewport()
    expect(page.locator(".name", has_text="<img src=x onerror=alert(1)>")).to_have_count(2)
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 16 * 128)
    press(page, "d", "b")
    assert verdicts() == ["", "", "bird", "drone"]
    press(page, "u")
    assert verdicts() == ["", "", "", "drone"]

    (other := page.context.new_page()).goto(page.url)
    expect(other.locator("#count")).to_have_text("3 left of 4")
    press(other, "a", "n")
    expect(page.locator("#count")).to_have_text("0 left of 4")
    page.select_option("#filter", "verdict nothing")
    expect(page.locator(".card")).to_have_count(3)

    page.reload()
    expect(page.locator("#count")).to_have_text("0 left of 3")

    server.kill(), server.wait()
    expect(page.locator("#saved")).to_have_text("Cannot save")
    page.keyboard.press("d")
    expect(page.locator("#message")).to_contain_text("Not saved")
    expect(page.locator(".card.drone")).to_have_count(0)
    expect(serve()[0].locator(".card.nothing")).to_have_count(3)


def test_a_track_is_split_and_a_missed_drone_is_followed_both_ways(results, serve):
    site_video(Path("site/north.mp4"), smudge=10, crf="8")  # Still missed, but clear enough to be followed to its end.
    run("predict", "site", "--out", results, "--save", "coco", "--overwrite")
    page, _ = serve()
    page.select_option("#video", label="north")
    expect(page.locator(".card")).to_have_count(2)
    page.keyboard.press("Enter")
    page.locator("#scrubber input").fill("12")
    expect(canvas := page.locator("canvas")).to_have_attribute("data-frame", "12")
    press(page, "s")
    expect(page.locator("#count")).to_have_text("3 left of 3")
    parts = sorted(card.note.frames for card in Review(results).cards().values() if card.origin == "split")
    assert (parts[0][1], *parts[1]) == (11, 12, FRAMES - 1)

    press(page, "b", "d")
    judged = {card.note.frames: card.verdict for card in Review(results).cards().values() if card.verdict}
    assert judged == dict(zip(parts, ("bird", "drone"), strict=True))

    page.locator("#scrubber input").fill("12")
    expect(canvas).to_have_attribute("data-frame", "12")
    box = canvas.bounding_box()
    canvas.click(position={"x": box["width"] / 2, "y": box["height"] * 0.35})
    expect(page.locator("#message")).to_contain_text("Nothing stands out")
    x, y = (smudge_at(12) - (96, 80)) * box["height"] / 160 + (box["width"] / 2, box["height"] / 2)
    canvas.dblclick(position={"x": x, "y": y})
    expect(page.locator("#message")).to_contain_text(f"Followed from frame 0 to {FRAMES - 1}")
    [track] = [entry.track for entry in Review(results).log.entries.values() if entry.track.origin == "click"]
    assert np.abs(centres(np.array(track.boxes)) - [smudge_at(n) + 0.5 for n in range(FRAMES)]).max() < 2


def test_moved_videos_get_advice_that_works(results, serve):
    Path("site").rename("elsewhere")
    expect(serve()[0].locator("#advice")).to_contain_text("yolomg review results --data FOLDER")
    page, _ = serve("--data", "elsewhere")
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 16 * 128)
    expect(page.locator("#advice")).to_be_hidden()


def test_results_without_tracks_get_advice(serve):
    site_video(Path("a.mp4"), crosses=0, frames=6)
    run("predict", "a.mp4", "--out", "results")
    expect(serve()[0].locator("#advice")).to_contain_text("There are no tracks to judge")
