"""What user namespaces, NFS and Lustre do differently, played by the system calls' own errors and rounding."""

import errno
import os
from pathlib import Path

import pytest
from factories import build, contents, read_everything, run, shards, write_times

import yolomg
from yolomg.core.files import sweep_temporaries, write_atomically


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_group_that_the_namespace_does_not_map_stops_nothing(dataset, monkeypatch):
    monkeypatch.setattr(os, "chown", failing(errno.EINVAL))
    assert "3 video(s)" in build(dataset, "cache", "--stride", 40)


@pytest.mark.parametrize(("owner", "name"), [(os, "open"), (os, "pread"), (Path, "read_bytes")])
def test_a_stale_handle_is_opened_again(zarr_cache, monkeypatch, owner, name):
    expected, real, calls = read_everything(yolomg.open_cache(zarr_cache)), getattr(owner, name), iter(range(10**6))
    stale = failing(errno.ESTALE)
    monkeypatch.setattr(owner, name, lambda *args: (real if next(calls) % 11 else stale)(*args))
    assert read_everything(yolomg.open_cache(zarr_cache)) == expected


def test_a_copy_that_another_client_swept_away_is_no_error_once_the_file_is_there(monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ESTALE))
    with pytest.raises(OSError, match="shard"):
        write_atomically(Path("shard"), [b"ours"])
    Path("shard").write_bytes(b"theirs")
    write_atomically(Path("shard"), [b"ours"])
    assert os.listdir() == ["shard"]


def test_a_live_update_is_not_swept_when_the_times_are_equal():
    Path("record").write_bytes(b"old")
    live = Path(".record.0123456789ab.tmp")
    live.write_bytes(b"new")
    os.utime(live, ns=(Path("record").stat().st_ctime_ns,) * 2)
    sweep_temporaries(Path())
    assert live.exists()


def test_staging_to_a_disk_that_keeps_whole_seconds_copies_once(zarr_cache, monkeypatch):
    utime = os.utime
    monkeypatch.setattr(os, "utime", lambda path, ns: utime(path, ns=tuple(n - n % 10**9 for n in ns)))
    run("cache", "stage", zarr_cache, "lustre")
    before = write_times(Path("lustre"))
    run("cache", "stage", zarr_cache, "lustre")
    assert write_times(Path("lustre")) == before and len(shards(Path("lustre"))) == len(shards(zarr_cache))


def test_an_interrupted_sweeps_maps_are_no_leftovers(dataset):
    build(dataset, "cache", "--stride", 40, "--recipe", "default", "--recipe", "paper")
    Path("cache/recipes/paper.json").unlink()  # Version 1 named a sweep's maps only once all were there.
    for path in Path("cache").rglob("*"):
        os.utime(path, (0, 0))
    before = contents(Path("cache"))
    run("cache", "remove", "cache", "--leftovers")
    assert contents(Path("cache")) == before
