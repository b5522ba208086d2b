from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from factories import build, contents


@pytest.mark.filterwarnings("ignore:.*fork")
def test_three_racing_builders_all_succeed_with_the_same_result(dataset, clean, store):
    with ProcessPoolExecutor(3, get_context("fork")) as pool:  # Forked, to spare three start-ups.
        builders = [pool.submit(build, dataset, "cache", "--format", store) for _ in range(3)]
        outputs = [builder.result(timeout=120) for builder in builders]
    assert all("3 video(s), 94 frames" in output for output in outputs), outputs
    assert contents(Path("cache")) == contents(clean)
