import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from factories import build, contents, shards


def test_a_build_that_will_not_fit_is_refused_before_it_writes(dataset, store, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100_000))
    assert "not enough space" in build(dataset, "cache", "--format", store, ok=False)
    assert not Path("cache").exists()


@pytest.mark.parametrize("writes", [0, 4, 11])
def test_a_full_disk_gives_a_clear_error_and_a_cache_that_resumes(dataset, clean, store, monkeypatch, writes):
    allowed = iter(range(writes))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "The disk is full" in build(dataset, "cache", "--format", store, ok=False)
    build(dataset, "cache", "--format", store)
    assert contents(Path("cache")) == contents(clean)


def test_a_build_that_fills_a_real_disk_resumes_once_there_is_room(dataset, clean, store, monkeypatch):
    Path("disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=700k", "tmpfs", "disk"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    try:
        # It is as if others filled the disk after the build had measured it.
        monkeypatch.setattr("yolomg.preprocess.plan.estimate.require_space", lambda *_: None)
        assert "The disk is full" in build(dataset, "disk/cache", "--format", store, ok=False)
        assert len(shards(Path("disk/cache"))) < len(shards(clean))
        subprocess.run(["mount", "-o", "remount,size=20m", "disk"], check=True)
        build(dataset, "disk/cache", "--format", store)
        assert contents(Path("disk/cache")) == contents(clean)
    finally:
        subprocess.run(["umount", "disk"], check=True)
