"""Whatever the order of corrections, publications and kills, each copy holds what a plain model says it should."""

import gzip
import json
import os
import random
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import fsspec
import pytest
from click.testing import CliRunner
from factories import ROOT, build, contents, flip, read_everything, run, write_descriptor
from fsspec.implementations.local import LocalFileSystem

import yolomg
from yolomg.cache.transfer import staging
from yolomg.cache.transfer.bucket import Bucket
from yolomg.cache.transfer.commits import commit, latest
from yolomg.cli import main
from yolomg.core.urls import require_store_url
from yolomg.demo.footage import write_video

SPLITS = {"train": ["a", "c"], "val": ["b"]}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def released():
    """Unpacks a bucket of version 1 and three caches from its release. Never rebuild them.

    `publisher` published videos a and b from `data`, with boxes at x = 8, and then b's at x = 9.
    `stale` was staged before that correction, and `staged` after it.
    """
    with tarfile.open(ROOT / "tests/fixtures/v1-bucket.tar.gz") as archive:
        archive.extractall(filter="data")


def url(name="bucket"):
    return f"file://{Path(name).absolute()}"


def stage(*arguments, ok=True):
    return run("cache", "stage", *arguments, ok=ok)


def labels_in(cache):
    return {name: int(clip.boxes(0)[0, 0]) for name, clip in yolomg.open_cache(cache).items()}


def published(address):
    shutil.rmtree("fresh", ignore_errors=True)
    stage(address, "fresh")
    return labels_in("fresh")


def rebuild(cache, labels, *more):
    """Builds from a data folder of the cache's own, which holds just these videos, with their boxes at these x."""
    shutil.rmtree(data := Path(f"{cache}-data"), ignore_errors=True)
    data.mkdir()
    if "c" in labels and not Path("data/c.mp4").exists():
        write_video(Path("data/c.mp4"), [255 - yolomg.open_cache("publisher")["a"].frame(i) for i in range(3)])
    for name, x in labels.items():
        shutil.copy(f"data/{name}.mp4", data)
        (data / f"{name}.txt").write_text("".join(f"{i} 1 {x} 8 8 8 drone\n" for i in range(3)))
    splits = SPLITS if Path("data/c.mp4").exists() else {"train": ["a"], "val": ["b"]}
    build(write_descriptor(data, splits=splits), cache, "--take-over", *more)


@contextmanager
def killed_after(renames):
    """Lets only so many more files be put in place. Not even a `finally` clause can write after that."""
    done, replace = count(), Path.replace

    def dying(*paths):
        if next(done) >= renames:
            raise Killed
        return replace(*paths)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Path, "replace", dying)
        yield


def test_a_version_1_bucket_stages_whole():
    assert published(url()) == {"a": 8, "b": 9} and "is sound" in run("cache", "verify", "fresh")
    assert read_everything(yolomg.open_cache("fresh")) == read_everything(yolomg.open_cache("publisher"))
    assert "Moved 0 " in stage(url(), "staged") and "Moved 1 " in stage(url(), "stale")


@pytest.mark.parametrize("cache", ["publisher", "staged"])
def test_a_cache_that_the_release_transferred_publishes_on_top_of_version_1(cache):
    assert "newer labels" in stage("stale", url())
    rebuild(cache, {"a": 20, "b": 9})
    stage(cache, url())
    rebuild("stale", {"a": 21, "b": 8})
    assert "never seen" in stage("stale", url(), ok=False)
    assert published(url()) == {"a": 20, "b": 9} and "is sound" in run("cache", "verify", "fresh")


@pytest.mark.parametrize("source", ["folder", "bucket"])
def test_a_copy_changes_over_in_one_step_wherever_it_is_killed(source):
    rebuild("publisher", new := {"a": 20, "c": 22}, "--drop", "b")
    stage("publisher", url())
    origin, old, seen = "publisher" if source == "folder" else url(), labels_in("staged"), []
    for renames in range(20):
        shutil.copytree("staged", copy := f"copy-{renames}")
        with killed_after(renames):
            stage(origin, copy)
        seen.append(labels_in(copy))
        assert "is sound" in run("cache", "verify", copy), f"{renames=}"
        stage(origin, copy)
        assert labels_in(copy) == new, f"{renames=}"
    assert seen == [old] * seen.count(old) + [new] * seen.count(new) and seen[0] != seen[-1]


def test_an_open_copy_keeps_the_labels_that_it_had():
    stage(url(), "copy")
    reading = yolomg.open_cache("copy")
    stage("stale", "copy")
    assert reading["b"].boxes(0)[0, 0] == 9 and labels_in("copy")["b"] == 8


def test_a_copy_that_was_staged_again_from_elsewhere_has_not_built_on_the_bucket():
    rebuild("publisher", {"a": 20, "b": 9})
    stage("publisher", url("backup")), stage(url(), "copy"), stage(url("backup"), "copy")
    assert "never seen" in stage("copy", url(), ok=False)
    rebuild("copy", {"a": 20, "b": 21})
    assert "never seen" in stage("copy", url(), ok=False)


def test_a_copy_keeps_a_mirror_up_to_date():
    stage("stale", url("mirror")), stage(url(), "stale"), stage("stale", url("mirror"))
    assert published(url("mirror")) == {"a": 8, "b": 9}


def test_a_video_that_a_copy_only_hides_is_not_dropped_from_the_bucket():
    stage(url(), "stale", "--split", "train")
    rebuild("stale", {"a": 20})
    stage("stale", url())
    assert labels_in("stale") == {"a": 20} and published(url()) == {"a": 20, "b": 9}


def test_a_video_that_was_dropped_before_the_first_publication_stays_dropped():
    rebuild("publisher", {"a": 8}, "--drop", "b")
    stage("publisher", url("new"))
    assert "new videos: b" in stage("staged", url("new"), ok=False)


def test_deleting_the_newest_manifest_undoes_a_publication_and_a_lost_pack_can_be_sent_again():
    stage("publisher", url("new"))
    rebuild("publisher", {"a": 20, "b": 9})
    stage("publisher", url("new"))
    max(Path("new/manifests").iterdir()).unlink()
    assert published(url("new")) == {"a": 8, "b": 9}
    shutil.rmtree("new/objects")
    stage("publisher", url("new"))
    assert published(url("new")) == {"a": 20, "b": 9}


def test_a_staged_copy_adds_the_maps_that_it_has_for_one_split():
    stage(url(), "copy")
    (data := Path("some")).mkdir()
    shutil.copy("data/a.mp4", data), shutil.copy("data/a.txt", data)
    build(write_descriptor(data, splits={"train": ["a"]}), "copy", "--recipe", "paper")
    assert "maps lack b" in stage("copy", url(), "--motion", "paper", "--split", "train")
    stage(url(), "node", "--motion", "paper", "--split", "train")
    assert labels_in("node") == {"a": 8}


def test_a_video_that_version_1_both_holds_and_lists_as_dropped_is_not_dropped():
    """The release wrote such a manifest when a copy that hid the video was published with --take-over."""
    manifest = json.loads(gzip.decompress((path := max(Path("bucket/manifests").iterdir())).read_bytes()))
    manifest["dataset"]["dropped"] = ["b"]
    path.write_bytes(gzip.compress(json.dumps(manifest).encode()))
    stage(url(), "part", "--split", "train"), stage("part", url())
    assert published(url()) == {"a": 8, "b": 9}


def test_a_cache_with_the_same_labels_mends_all_that_a_lost_pack_held():
    shutil.copytree("publisher", "twin", ignore=shutil.ignore_patterns(".*"))
    stage("publisher", url("new"))
    manifest = latest(Bucket(url("new")))[1]
    Path("new/objects", manifest.place(manifest.videos["a"].probe).object).unlink()
    stage("twin", url("new"))
    assert published(url("new")) == {"a": 8, "b": 9}


@pytest.mark.parametrize("source", ["folder", "bucket"])
def test_verifying_and_staging_once_mends_damage_that_kept_each_size_and_date(source):
    stage(origin := "publisher" if source == "folder" else url(), "copy")
    for path in Path("copy/videos/a").rglob("*"):
        if path.is_file():
            flip(path, (status := path.stat()).st_size // 2)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "cache stage" in run("cache", "verify", "copy", ok=False)
    stage(origin, "copy")
    assert "is sound" in run("cache", "verify", "copy")


def test_a_first_staging_that_was_killed_says_how_to_go_on():
    with killed_after(3):
        stage(url(), "copy")
    with pytest.raises(yolomg.CacheError, match="cache stage"):
        yolomg.open_cache("copy")


def while_files_are_copied(monkeypatch, other_job):
    """Runs `other_job` in the middle of the next staging, on a file system that has no locks."""
    copy_files = staging.copy_files

    def overtaken(*given):
        monkeypatch.setattr(staging, "copy_files", copy_files)
        other_job()
        return copy_files(*given)

    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    monkeypatch.setattr(staging, "copy_files", overtaken)


def test_a_job_does_not_hide_what_another_has_staged_meanwhile(monkeypatch):
    while_files_are_copied(monkeypatch, lambda: stage("publisher", "copy", "--split", "val"))
    stage("publisher", "copy", "--split", "train")
    assert labels_in("copy") == {"a": 8, "b": 9}


def test_staging_does_not_replace_the_labels_of_a_build_that_took_the_copy_over_meanwhile(monkeypatch):
    while_files_are_copied(monkeypatch, lambda: rebuild("staged", {"a": 20, "b": 9}))
    assert "not a staged copy" in stage(url(), "staged", ok=False)
    assert labels_in("staged") == {"a": 20, "b": 9}


@pytest.mark.parametrize("source", ["folder", "bucket"])
def test_a_job_that_had_to_wait_does_not_undo_the_newer_labels_of_the_job_before_it(source, monkeypatch):
    origin, editing_ledger = "publisher" if source == "folder" else url(), staging.editing_ledger

    def after_another_job(layout):
        monkeypatch.setattr(staging, "editing_ledger", editing_ledger)
        rebuild("publisher", {"a": 20, "c": 22}, "--drop", "b")
        stage("publisher", url()), stage(origin, "copy")
        return editing_ledger(layout)

    monkeypatch.setattr(staging, "editing_ledger", after_another_job)
    stage(origin, "copy")
    assert labels_in("copy") == {"a": 20, "c": 22}


def test_a_power_cut_after_the_switch_leaves_a_sound_copy(monkeypatch):
    synced = set()
    monkeypatch.setattr("os.fsync", lambda file: synced.add(os.fstat(file).st_ino))
    stage(url(), "copy")
    for path in Path("copy").rglob("*"):
        if path.is_file() and path.stat().st_ino not in synced:
            path.write_bytes(b"")
    assert "is sound" in run("cache", "verify", "copy")


def test_staging_does_not_take_a_cache_whose_dataset_record_is_damaged_for_a_copy():
    rebuild("publisher", {"a": 20, "b": 9})
    stage(url(), "copy")
    for cache in ("publisher", "copy"):
        flip(Path(cache, "dataset.json"), 50)
    before = contents(Path("publisher"))
    assert "not a staged copy" in stage(url(), "publisher", ok=False) and contents(Path("publisher")) == before
    stage(url(), "copy")
    assert labels_in("copy") == {"a": 8, "b": 9}


@dataclass
class Copy:
    labels: dict
    """The x of each video's boxes."""
    taken: dict = field(default_factory=dict)
    """The labels that it last gave to each address or took from it."""
    is_staged: bool = False


@pytest.mark.parametrize("seed", range(4))
def test_random_sequences_agree_with_a_plain_model(seed):
    """Every correction is new, so equal labels mean the same state, as equal commits do in git."""
    rng, corrections = random.Random(seed), iter(range(10, 40))
    rebuild("one", first := {"a": 1, "b": 2, "c": 3})
    lab, backup = addresses = url("lab"), url("backup")
    stage("one", lab), stage("one", backup), stage(lab, "two")
    copies = {"one": Copy(first, {lab: first, backup: first}), "two": Copy(first, {lab: first}, True)}
    buckets = dict.fromkeys(addresses, first)

    def correct(name, copy):
        gone = rng.sample(sorted(copy.labels), len(copy.labels) > 1 and rng.random() < 0.25)
        copy.labels = {video: x for video, x in copy.labels.items() if video not in gone}
        copy.labels |= {} if gone else {rng.choice(sorted(copy.labels)): next(corrections)}
        copy.is_staged = False
        rebuild(name, copy.labels, *(["--drop", *gone] if gone else []))

    def publish(name, copy):
        address = rng.choice([lab, lab, backup])
        before, taken = buckets[address], copy.taken.get(address)
        after = copy.labels if before in (taken, copy.labels) else before
        if rng.random() < 0.4:
            with killed_after(rng.randrange(5)):
                CliRunner().invoke(main, ["cache", "stage", name, address], catch_exceptions=False)
            assert published(address) in (before, after)
        said = stage(name, address, ok=copy.labels in (after, taken))
        assert ("newer labels" in said) == (after != copy.labels == taken)
        buckets[address] = after
        copy.taken |= {address: after} if after == copy.labels else {}
        assert published(address) == after

    def take(name, copy):
        address = rng.choice([lab, lab, backup])
        if not copy.is_staged:
            shutil.rmtree(name)
        elif rng.random() < 0.6:
            with killed_after(rng.randrange(5)):
                stage(address, name)
            assert labels_in(name) in (copy.labels, buckets[address])
        stage(address, name)
        is_a_pull = copy.taken.get(address) == copy.labels or copy.labels == buckets[address]
        still = copy.taken if copy.is_staged and is_a_pull else {}
        copies[name] = Copy(buckets[address], still | {address: buckets[address]}, True)

    for turn in range(25):
        name = rng.choice(sorted(copies))
        rng.choice([correct, publish, publish, take])(name, copies[name])
        assert labels_in(name) == copies[name].labels, f"{turn=}"


@pytest.mark.parametrize("seed", range(60))
def test_however_publishers_interleave_or_die_none_that_succeeds_is_lost(seed):
    """Each request waits for its turn, and writes replace whatever is there, as without conditional writes."""
    rng, waiting, changed, winners = random.Random(seed), {}, threading.Condition(), []
    alive = {"first", "second", "third"}

    class InTurn(Bucket):
        def requesting(self):
            if name := getattr(self, "name", None):
                with changed:
                    waiting[name] = turn = threading.Event()
                    changed.notify()
                turn.wait()
                if rng.random() < 0.01:
                    raise Killed
            return super().requesting()

    def publisher(name):
        (bucket := InTurn(url())).name = name
        try:
            for _ in range(6):
                number, manifest = latest(bucket)
                if commit(bucket, number, manifest.model_copy(update={"replaced": [*manifest.replaced, name]})):
                    return winners.append(name)
        except Killed:
            pass
        finally:
            with changed:
                alive.remove(name)
                changed.notify()

    with ThreadPoolExecutor(3) as pool, changed:
        jobs, name = [pool.submit(publisher, name) for name in sorted(alive)], None
        while changed.wait_for(lambda: waiting.keys() == alive) and alive:
            name = name if name in alive and rng.random() < seed % 4 / 4 else rng.choice(sorted(alive))
            waiting.pop(name).set()
    assert [job.result() for job in jobs] and winners
    assert set(winners) <= set(latest(Bucket(url()))[1].replaced)


def test_another_store_gets_no_option_of_ours_and_what_it_spoils_is_sent_again():
    class Fussy(LocalFileSystem):
        protocol, uploads = "fussy", count()

        def __init__(self):
            super().__init__()

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("fussy://host:8020"))

        def pipe_file(self, path, value):
            super().pipe_file(path, value if next(self.uploads) else value[::-1])

    fsspec.register_implementation("fussy", Fussy, clobber=True)
    stage("publisher", address := f"fussy://host:8020{Path('elsewhere').absolute()}")
    assert published(address) == {"a": 8, "b": 9} and not list(Path("elsewhere").rglob("*.tmp"))


def test_a_url_may_name_a_port_a_user_or_a_container():
    for address in ("hdfs://node:8020/toy", "sftp://me@node:22/toy", "abfs://lab@account.dfs.core.windows.net/toy"):
        assert require_store_url(address) == address


def test_a_url_may_hold_no_secret():
    for rest in ("s3://secret@lab", "s3://key:secret/lab", "sftp://me:secret@node", "sftp://me:12/secret@node/toy"):
        with pytest.raises(yolomg.InputError, match="not shown"):
            require_store_url(rest)
