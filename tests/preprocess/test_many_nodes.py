"""The same task function under joblib, job arrays and Dask."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from factories import ROOT, build, contents, make_dataset, run, shards, start

import yolomg
from yolomg.cache.format.layout import Layout
from yolomg.core.engines import available_cores, joblib_engine
from yolomg.core.errors import InputError
from yolomg.motion.recipe import MotionRecipe
from yolomg.preprocess.plan import shards as plan
from yolomg.preprocess.probe.probing import Video
from yolomg.video.timeline import Timeline


def test_shards_in_any_order_make_the_whole_cache(dataset, clean, store):
    for index in (2, 0):
        build(dataset, "cache", "--format", store, "--shard", f"{index}/3")
    assert "INCOMPLETE" in run("cache", "info", "cache")
    build(dataset, "cache", "--format", store, "--shard", "1/3")
    assert contents(Path("cache")) == contents(clean)


@pytest.mark.parametrize("seed", range(10))
def test_shares_are_balanced_by_frames_and_cover_everything_once(seed):
    rng, layout = random.Random(seed), Layout(Path("none"), "zarr", False)
    videos = [
        Video(f"v{i}", Path(), "", "0", Timeline(rng.randint(1, 4000), 64, 64)) for i in range(rng.randint(1, 12))
    ]
    segments = plan.segments_of(
        [plan.plan_array(layout, v, recipe, 1) for v in videos for recipe in (None, MotionRecipe())]
    )
    count = rng.randint(1, 40)
    shares = [plan.share_of(segments, index, count) for index in range(count)]
    assert [segment for share in shares for segment in share] == segments
    fair = sum(video.timeline.frames for video in videos) / count
    assert all(abs(sum(segment.frames for segment in share) - fair) <= plan.SHARD_FRAMES for share in shares)
    tasks = sorted(plan.group_into_tasks(segments, count), key=lambda task: segments.index(task[0]))
    assert [segment for task in tasks for segment in task] == segments


def test_the_job_array_script_numbers_its_shards(dataset, zarr_cache):
    for task in (3, 5):
        slurm = {"ID": task, "MIN": 3, "STEP": 2, "COUNT": 2}
        environment = os.environ | {f"SLURM_ARRAY_TASK_{key}": str(value) for key, value in slurm.items()}
        environment |= {"SLURM_CPUS_PER_TASK": "1", "YOLOMG": str(Path(sys.executable).with_name("yolomg"))}
        subprocess.run(["bash", ROOT / "preprocess/motionmaps.sbatch", dataset], env=environment, check=True)
    assert contents(Path("cache/toy")) == contents(zarr_cache)


def test_workers_default_to_the_jobs_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert available_cores() == 1


def test_a_call_that_kills_its_worker_fails_alone():
    def double(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number == 2 else 2 * number

    outcomes = dict(joblib_engine(2, "os").run(double, [(number,) for number in range(5)]))
    assert isinstance(outcomes.pop(2), InputError)
    assert outcomes == {0: 0, 1: 2, 3: 6, 4: 8}


def test_workers_that_are_used_again_follow_the_caller_to_another_folder(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name), monkeypatch.syspath_prepend(tmp_path / name)
        seen = dict(joblib_engine(2, "os").run(lambda: (os.getcwd(), sys.path[0]), [()] * 4))
        assert set(seen.values()) == {(str(tmp_path / name),) * 2}, name


@pytest.mark.slow
def test_dask_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    dataset = make_dataset(tmp_path / "data", a=400, b=200)
    build(dataset, "local")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local]
    daemons = [
        subprocess.Popen(command) for command in ([*dask, "scheduler", "--port", str(port), *local], worker, worker)
    ]
    try:
        with distributed.Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        driver = start("motionmaps", dataset, "--cache", "dask", "--scheduler", address)
        daemons.append(driver)
        while not shards(Path("dask")) and driver.poll() is None:
            time.sleep(0.01)
        daemons[1].kill()
        assert len(shards(Path("dask"))) < len(shards(Path("local")))
        output = driver.communicate(timeout=120)[0]
        assert driver.returncode == 0, output
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
    assert contents(Path("dask")) == contents(Path("local"))
    assert len(yolomg.open_cache("dask")["a"]) == 400
