import os
import random
import signal
import time
from pathlib import Path

import psutil
import pytest
from factories import build, contents, make_dataset, shards, start, write_times


@pytest.fixture(scope="module")
def long_dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("long"), a=900, b=600, c=30)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.002)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_killed_at_20_random_moments_it_ends_identical_and_loses_only_work_in_flight(long_dataset, store):
    build(long_dataset, "clean", "--format", store)
    rng, cache, finished = random.Random(0), Path("cache"), {}
    for round_ in range(20):
        before = set(cache.rglob("*"))
        if (child := os.fork()) == 0:  # Forked, to spare 20 start-ups.
            try:
                build(long_dataset, cache, "--format", store)
            finally:
                os._exit(0)
        # Alternately at the start, just as a file appears (in the middle of a write), and after a shard.
        if round_ % 3 == 1:
            wait_until(lambda before=before: set(cache.rglob("*")) - before)
        else:
            wanted = len(finished) + round_ % 3 // 2
            wait_until(lambda count=wanted: len(shards(cache)) >= count)
            time.sleep(rng.uniform(0, 0.1))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, f"{round_=}"
        times = write_times(cache)
        now = {path: times[path] for path in shards(cache)}
        assert finished.items() <= now.items(), f"{round_=}"
        finished = now
    build(long_dataset, cache, "--format", store)
    assert finished and finished.items() <= write_times(cache).items()
    assert contents(cache) == contents(Path("clean"))


@pytest.mark.parametrize(("how", "form"), [("ctrl-c", "zarr"), ("sigkill", "hdf5")])
@pytest.mark.slow
def test_it_stops_within_two_seconds_and_no_worker_outlives_its_parent(long_dataset, how, form):
    arguments = ["--cache", "cache", "--jobs", 2, "--format", form, "--recipe", "paper"]
    parent = start(
        "motionmaps",
        long_dataset,
        *arguments,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(2, signal.SIG_DFL),
    )
    wait_until(lambda: shards(Path("cache")))
    family = [psutil.Process(parent.pid), *psutil.Process(parent.pid).children(recursive=True)]
    assert len(family) >= 3
    if how == "ctrl-c":
        os.killpg(parent.pid, signal.SIGINT)
    else:
        parent.kill()
    wait_until(lambda: not any(map(alive, family)), seconds=2)
    assert "Traceback" not in parent.communicate()[0] and parent.returncode != 0
