from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import pytest
from factories import contents, run

from yolomg.core import engines
from yolomg.core.errors import InputError
from yolomg.preprocess.api import build


def test_building_off_the_main_thread_tunes_nothing_and_gives_the_commands_files(dataset, zarr_cache, monkeypatch):
    monkeypatch.setattr(engines, "keep_freed_memory", lambda: pytest.fail("the allocator was tuned"))
    threads = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        with ThreadPoolExecutor(1) as pool:
            cache = pool.submit(build, dataset, jobs=1).result()
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(threads)
    assert cache.splits == {"train": ["a"], "val": ["b"], "test": ["c"]}
    assert contents(Path("cache/toy")) == contents(zarr_cache)


def test_keywords_are_motion_settings_and_the_first_recipe_is_opened(dataset):
    cache = build(str(dataset), cache="here", recipe=["paper", "default"], stride=40, format="hdf5", jobs=1, step=1)
    assert (cache.motion, cache["a"].stride, cache.layout.store) == ("paper-step1", 40, "hdf5")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"stride": 0}, "stride"),
        ({"format": "lmdb"}, "zarr"),
        ({"shard": (2, 2)}, "from 0 to N-1"),
        ({"jobs": 2, "scheduler": "unused"}, "--jobs has no effect"),
        ({"blurr": 9}, "Did you mean 'blur'"),
        ({"blur": 5}, "blur=5 has no effect with reduce=2"),
        ({"recipe": []}, "at least one recipe"),
    ],
)
def test_an_argument_that_cannot_take_effect_is_refused(dataset, given, message):
    with pytest.raises(InputError, match=message):
        build(dataset, **given)
    assert not Path("cache").exists()


def test_the_command_refuses_options_without_effect(dataset):
    assert "--data has no effect" in run("motionmaps", dataset.parent / "b.mp4", "--data", ".", ok=False)
    assert "unknown key 'stride'" in run("motionmaps", dataset, "--set", "stride=2", ok=False)
