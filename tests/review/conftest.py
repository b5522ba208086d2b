import shutil
from pathlib import Path

import pytest
from factories import ROOT
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Chromium, which .ci/run installs."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server"])


@pytest.fixture
def north():
    """This is a video of `sites.py`, with `site/south.mp4` beside it. Neither has been predicted."""
    return Path(shutil.copytree(ROOT / "tests/fixtures/v1-review/site", "site"), "north.mp4")
