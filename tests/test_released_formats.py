"""CONTRIBUTING.md lists every fixture of a released format. Those that no other test opens are opened here."""

import re
import shutil
import tarfile
from pathlib import Path

from factories import ROOT, read_everything, run

import yolomg
from yolomg.results.review import Review

FIXTURES = ROOT / "tests/fixtures"


def test_the_list_of_released_formats_names_every_fixture():
    rows = re.findall(r"^\|.*", (ROOT / "CONTRIBUTING.md").read_text(), re.M)
    listed = {name for row in rows for name in re.findall(r"`(.*?)`", row.split("|")[-2])}
    assert listed == {path.name for path in FIXTURES.iterdir()}


def test_a_version_2_bucket_stages_whole():
    """The cache `publisher`, from the fixture of version 1, was published to it."""
    for name in ("v1-bucket.tar.gz", "v2-bucket.tar.gz"):
        with tarfile.open(FIXTURES / name) as archive:
            archive.extractall(filter="data")
    run("cache", "stage", Path("bucket-2").absolute().as_uri(), "fresh")
    assert read_everything(yolomg.open_cache("fresh")) == read_everything(yolomg.open_cache("publisher"))


def test_a_version_2_log_of_verdicts_opens_whole():
    """A drone's box was drawn in frame 5. Another track was split, joined and judged twice, with one undo."""
    Path("results/review").mkdir(parents=True)
    shutil.copy(FIXTURES / "v2-verdicts.jsonl", "results/review/verdicts.jsonl")
    review = Review(Path("results"))
    verdicts = {id: card.verdict for id, card in review.cards().items() if card.verdict}
    assert verdicts == {"d07d63939e04bfda": "drone", "joined-0": "bird"}
    drone = review.track("d07d63939e04bfda")
    assert (drone.drawn, drone.boxes[drone.frames.index(5)]) == ([5], (40, 70, 60, 90))
    assert review.track("joined-0").frames == list(range(24))
