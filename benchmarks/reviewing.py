"""How fast the review page is with 10,000 tracks: python benchmarks/reviewing.py [--picture docs/pictures/review.jpg]

The footage is generated, and its tracks are listed again and again. It needs Chromium.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from threading import Thread

import numpy as np
from measuring import command, spread
from playwright.sync_api import Page, sync_playwright

from yolomg.core.console import say
from yolomg.demo import footage
from yolomg.demo.scene import film
from yolomg.results.records import Records
from yolomg.review.serving import open_server

VIDEOS, TRACKS, VERDICTS = 10, 10_000, 8
PRESS = """async (key) => {
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  const shown = performance.now() - started;
  await link.outbox.at(-1)?.done;
  return [shown, performance.now() - started];
}"""


@contextmanager
def opened(page: Page, results: Path) -> Iterator[float]:
    """Opens the review page, and yields the seconds from the start of the server to the first card."""
    started = time.perf_counter()
    server, address = open_server(results, None, 0)
    Thread(target=server.serve_forever, daemon=True).start()
    page.goto(address)
    page.wait_for_selector(".card")
    yield time.perf_counter() - started
    page.goto("about:blank")
    server.shutdown()


def multiply(records: Records) -> None:
    """Repeats each video's tracks up to about `TRACKS` in all, each copy renumbered and a little further right."""
    having = [record for record in records.all().values() if record.tracks]
    for record in having:
        rows = records.rows(record, 0, record.rows)
        rows, copies = rows[np.isin(rows["track_id"], [note.number for note in record.tracks])], []
        for turn in range(-(-TRACKS // len(having) // len(record.tracks))):
            copies.append(copy := rows.copy())
            copy["track_id"] += turn * rows["track_id"].max()
            copy["xyxy"][:, ::2] += turn
        every = np.concatenate(copies)
        with records.draft(record.name) as draft:
            every[np.argsort(every["frame"], kind="stable")].tofile(draft / "rows")
            records.publish(record, draft / "rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="Where to save a picture of the page.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        (videos := Path(scratch, "site")).mkdir()
        for seed in range(VIDEOS):
            footage.write_video(videos / f"flight{seed}.mp4", (frame for frame, _ in film(3000 + seed, 45, 384, 288)))
        command("predict", videos, "--out", results := Path(scratch, "results"), "--save", "coco")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page = browser.new_page(viewport={"width": 1280, "height": 700})
        if options.picture:
            picture, shown = options.picture.absolute(), shutil.copytree(results, Path(scratch, "shown/results"))
            with chdir(shown.parent), opened(page, Path(shown.name)):  # The page prints the folder as it was named.
                page.wait_for_load_state("networkidle")
                for key in "nbd":
                    page.evaluate(PRESS, key)
                page.wait_for_timeout(500)
                page.evaluate("document.getAnimations().forEach((loop) => (loop.pause(), (loop.currentTime = 800)))")
                page.screenshot(path=picture, quality=85)
        multiply(Records(results))
        with opened(page, results) as seconds:
            say(f"{page.text_content('#count')}: open in {seconds:.2f} s (target: 2).")
            painted, saved = zip(*(page.evaluate(PRESS, "d") for _ in range(VERDICTS)), strict=True)
            assert page.text_content("#saved") == "Saved"
    say(f"A verdict shows in {spread(painted, '.0f', ' ms')} (target: 100), and is saved in {spread(saved, '.0f')}.")


if __name__ == "__main__":
    main()
