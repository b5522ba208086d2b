"""Caches go to a real S3 server and back, whole, whatever is killed, flipped or out of date."""

import functools
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from botocore.loaders import create_loader
from factories import build, contents, flip, read_everything, run, same_weights, shards, train, write_descriptor
from servers import KEY, SECRET, proxy, s3_server

import yolomg
from yolomg.cache.transfer import publishing
from yolomg.cache.transfer.bucket import Bucket
from yolomg.cache.transfer.commits import latest

pytestmark = pytest.mark.skipif(not shutil.which("rclone"), reason="needs rclone, which .ci/run installs")
URL = "s3://lab/toy"
DYING = """
import os, sys
from yolomg.cache.transfer.bucket import Bucket
from yolomg.cache.transfer import batches
from yolomg.cli import main
batches.PACK_BYTES = 1
calls, name = iter(range(6)), sys.argv.pop(1)
original = getattr(Bucket, name)
setattr(Bucket, name, lambda *given: (original(*given), next(calls, None) is None and os.kill(os.getpid(), 9))[0])
main()
"""


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """Where the server keeps the cache."""
    (tmp_path / "server/lab").mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    with s3_server(tmp_path / "server") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield tmp_path / "server/lab/toy"


@pytest.fixture(scope="module", autouse=True)
def one_description_of_s3():
    """Lets all clients share botocore's description of the service, which takes longer to load than a transfer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("botocore.session.create_loader", functools.cache(create_loader))
        yield


@pytest.fixture
def mine(own_dataset):
    build(own_dataset, "mine")
    return own_dataset


def stage(*arguments):
    """How many files it moved."""
    return int(re.search(r"Moved (\d+)", run("cache", "stage", *arguments))[1])


def data_of(cache):
    return {name: digest for name, digest in contents(Path(cache)).items() if name.startswith(("videos", "recipes"))}


def relabel(dataset, video, x):
    (dataset.parent / f"{video}.txt").write_text("".join(f"{i} 1 {x} 30 10 10 drone\n" for i in range(12)))


def published_x(video):
    stage(URL, "latest")
    return yolomg.open_cache("latest")[video].boxes(0)[0, 0]


def test_a_cache_comes_back_the_same_and_a_second_transfer_moves_nothing(cache, stored):
    assert stage(cache, URL) > 10 and stage(URL, "node") > 10
    assert data_of("node") == data_of(cache) and "is sound" in run("cache", "verify", "node")
    assert stage(cache, URL) == stage(URL, "node") == stage("node", URL) == 0
    assert len(list(stored.glob("manifests/*"))) == 1


def test_only_new_labels_maps_and_splits_move(mine):
    stage("mine", URL, "--split", "test"), stage(URL, "node")
    assert list(yolomg.open_cache("node")) == ["c"]
    stage("mine", URL), stage(URL, "node")
    relabel(mine, "b", 7)
    build(mine, "mine", "--recipe", "paper")
    assert stage("mine", URL) == stage(URL, "node") == 1 and yolomg.open_cache("node")["b"].boxes(0)[0, 0] == 7
    assert 0 < stage("mine", URL, "--motion", "paper") <= stage(URL, "node", "--motion", "paper") <= 13
    assert data_of("node") == data_of("mine")
    stage(URL, "part", "--split", "test")
    assert list(yolomg.open_cache("part")) == ["c"]
    assert not stage("part", URL) and len(latest(Bucket(URL))[1].videos) == 3


@pytest.mark.slow
def test_after_a_kill_no_half_is_seen_and_the_rest_is_moved(zarr_cache, stored, monkeypatch):
    def killed(method, *arguments):
        return subprocess.run([sys.executable, "-c", DYING, method, "cache", "stage", *arguments]).returncode == -9

    shutil.copytree(zarr_cache, "mine")
    assert killed("write", "mine", URL)
    assert "no cache has been published" in run("cache", "stage", URL, "node", ok=False)
    monkeypatch.setattr("yolomg.cache.transfer.batches.PACK_BYTES", 1)
    assert stage("mine", URL) <= stage("mine", f"{URL}-at-once") - 6
    assert killed("read", URL, "node")
    with pytest.raises(yolomg.CacheError):
        read_everything(yolomg.open_cache("node"))
    stage(URL, "node")
    assert data_of("node") == data_of("mine") and not list(Path("node").rglob("*.tmp"))


def test_a_flipped_bit_is_never_published_or_staged_and_can_be_mended(mine, stored, monkeypatch):
    monkeypatch.setattr("yolomg.cache.transfer.batches.SMALL_BYTES", 200_000)  # So that one shard is not packed.
    flip(shard := shards(Path("mine"))[0], 300)
    assert "checksum" in run("cache", "stage", "mine", URL, ok=False) and not (stored / "manifests").exists()
    flip(shard, 300)
    stage("mine", URL)
    flip(largest := max(stored.glob("objects/*"), key=lambda path: path.stat().st_size), 300)
    Bucket(URL).write(f"objects/{largest.name}", largest.read_bytes())  # So that the server knows.
    assert largest.name in run("cache", "stage", URL, "node", ok=False)
    assert stage("mine", URL) == 1 and stage(URL, "node")
    flip(shards(Path("node"))[0], 300)
    assert stage(URL, "node") == 1 and data_of("node") == data_of("mine")


def test_a_stale_copy_cannot_undo_a_colleagues_labels(mine):
    stage("mine", URL), stage(URL, "theirs"), stage(URL, "untouched")
    theirs = shutil.copytree(mine.parent, Path("their-data")) / mine.name
    relabel(theirs, "b", 7)
    build(theirs, "theirs", "--take-over")
    stage("theirs", URL)
    build(mine, "mine", "--recipe", "paper")
    assert "newer labels" in run("cache", "stage", "mine", URL, "--motion", "paper")
    stage("untouched", URL), stage(URL, "fresh", "--motion", "paper")
    relabel(mine, "c", 9)
    build(mine, "mine"), build(mine, "fresh", "--take-over")
    assert "never seen" in run("cache", "stage", "mine", URL, ok=False)
    assert "bring back labels or splits of b" in run("cache", "stage", "fresh", URL, ok=False)
    assert published_x("b") == 7 and published_x("c") != 9
    stage("mine", URL, "--take-over")
    assert published_x("b") != 7 and published_x("c") == 9


def test_a_stale_descriptor_cannot_undo_a_colleagues_splits(mine):
    stage("mine", URL), stage(URL, "theirs")
    theirs = shutil.copytree(mine.parent, Path("their-data")) / mine.name
    splits = yaml.safe_load(mine.read_text())["splits"]
    swapped = splits | {"val": splits["test"], "test": splits["val"]}
    build(write_descriptor(theirs.parent, splits=swapped), "theirs", "--take-over")
    stage("theirs", URL), stage(URL, "fresh")
    build(mine, "fresh", "--take-over")
    assert "bring back labels or splits" in run("cache", "stage", "fresh", URL, ok=False)
    stage(URL, "node")
    assert yolomg.open_cache("node").splits["val"] == splits["test"]


def test_of_two_that_publish_at_once_neither_is_lost(mine, monkeypatch):
    stage("mine", URL)
    build(mine, shutil.copytree("mine", "theirs"), "--recipe", "paper")
    relabel(mine, "b", 7)
    build(mine, "mine")
    commit = publishing.commit

    def overtaken(bucket, *given):
        monkeypatch.setattr(publishing, "commit", commit)
        publishing.publish(yolomg.open_cache("mine"), URL)
        return commit(bucket, *given)

    monkeypatch.setattr(publishing, "commit", overtaken)
    stage("theirs", URL, "--motion", "paper")
    assert published_x("b") == 7 and stage(URL, "latest", "--motion", "paper")


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()


def test_a_server_may_refuse_conditions_conflict_spoil_uploads_and_give_etags_that_are_no_digests(mine, monkeypatch):
    requests = []

    def meddle(method, path, headers, body, forward):
        is_first = not any(earlier.startswith(f"{method} {path.rpartition('/')[0]}/") for earlier in requests)
        requests.append(f"{method} {path}")
        if "If-None-Match" in headers:
            return refusal(501, "NotImplemented")
        if method == "PUT" and is_first:
            return forward(body[::-1]) if "/objects/" in path else refusal(409, "ConditionalRequestConflict")
        status, headers, body = forward(body)
        return (
            status,
            headers,
            re.sub(rb"<ETag>[^<]*", b"<ETag>" + b"0" * 32, body) if "?" in path else body,
        )

    stage("mine", URL, "--split", "test")  # Before the server changes its ways, as when encryption is turned on.
    with proxy(os.environ["AWS_ENDPOINT_URL"], meddle) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert stage("mine", URL) > 10 and {tag for _, tag in Bucket(URL).listing("objects").values()} == {"0" * 32}
        requests.clear()
        assert stage("mine", URL) == 0 and not [one for one in requests if "/objects/" in one or "PUT" in one]
        requests.clear()
        assert stage(URL, "node") > 20 and len(requests) <= 7
    assert data_of("node") == data_of("mine")


def test_an_upload_that_is_always_spoilt_publishes_nothing(mine, stored, monkeypatch):
    with proxy(os.environ["AWS_ENDPOINT_URL"], lambda *request: request[-1](request[-2][::-1])) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert "BadDigest" in run("cache", "stage", "mine", URL, ok=False) and not (stored / "manifests").exists()


def test_training_stages_to_the_node_and_keeps_no_credential(zarr_cache, blank_plots):
    stage(shutil.copytree(zarr_cache, "mine"), URL)
    settings = {"epochs": 0.2, "batch": 4, "crop": 32, "stage": "scratch"}
    said = train(URL, "--recipe", "lite", "--out", "run", **settings)
    train("mine", "--recipe", "lite", "--out", "local", **settings)
    assert same_weights("run", "local") and URL in Path("run/config.yaml").read_text()
    assert f"cache stage {URL}" in run("eval", "run", ok=False)
    written = said.encode() + b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY.encode() not in written and SECRET.encode() not in written


def test_a_url_that_holds_a_credential_is_refused_without_repeating_it(cache):
    for command in (("cache", "stage", cache), ("train", "--cache")):
        for url in ("s3://me:hunter2@lab/toy", "s3://lab/toy?token=hunter2"):
            assert "hunter2" not in (said := run(*command, url, ok=False)), f"{command=}, {url=}"
            assert "not shown" in said, f"{command=}, {url=}"


def test_a_manifest_that_points_outside_the_cache_is_refused(mine, stored):
    stage("mine", URL)
    [path] = stored.glob("manifests/*")
    content = json.loads(gzip.decompress(path.read_bytes()))
    content["videos"]["a"]["source"] = "../../../outside"
    Bucket(URL).write(f"manifests/{path.name}", gzip.compress(json.dumps(content).encode()))
    assert "damaged" in run("cache", "stage", URL, "node", ok=False) and not Path("node").exists()


def test_a_wrong_key_is_explained_without_repeating_it(mine, monkeypatch):
    stage("mine", URL)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert "hunter2" not in (said := run("cache", "stage", URL, "node", ok=False)) and "credentials" in said
