import os
import shutil
import stat
import tempfile
import time
import traceback
from pathlib import Path

import pytest
import torch
from factories import BRIEFLY, add_video, build, contents, flip, read_everything, run, shards, start, write_times

import yolomg
from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.crops import CropSampler
from yolomg.samples.sampler import TrainingSource
from yolomg.training.batches import Batches, load
from yolomg.training.config import TrainConfig

pytestmark = pytest.mark.usefixtures("blank_plots")

LAB = 54321


def batches_of(cache):
    source = TrainingSource(yolomg.open_cache(cache).split("train").clips, MotionRecipe())
    sampler = CropSampler([source], TrainConfig(batch=4), 64)
    return Batches(sampler, build_network(Architecture()).head)


def test_a_moved_cache_works_without_the_videos_and_readers_write_nothing(own_dataset, store, clean):
    build(own_dataset, "cache", "--format", store)
    shutil.rmtree(own_dataset.parent)
    moved = Path("cache").rename("moved")
    before = write_times(moved)
    assert read_everything(yolomg.open_cache(moved)) == read_everything(yolomg.open_cache(clean))
    for command in ("info", "verify", "preview"):
        run("cache", command, moved)
    run("train", "--cache", moved, *BRIEFLY)
    assert "12 frames" in run("eval")
    assert write_times(moved) == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_batches_are_the_same_under_fork_and_spawn(clean):
    def first(workers, context):
        stream = load(batches_of(clean), 0, workers, torch.device("cpu"), context)
        return [t for _ in range(3) for b in [next(stream)] for t in (b.frames, b.maps, *b.targets.values())]

    alone = first(0, None)
    for workers, context in ((2, "fork"), (1, "spawn")):
        assert all(torch.equal(*pair) for pair in zip(alone, first(workers, context), strict=True)), f"{workers=}"


def as_user(user, groups, action):
    if (child := os.fork()) == 0:
        try:
            os.setgroups(groups)
            os.setgid(user)
            os.setuid(user)
            os.umask(0o077)
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")
def test_a_colleague_can_add_a_recipe_and_an_unprivileged_user_can_read_everything(dataset, store):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        data, cache = shutil.copytree(dataset.parent, Path(folder, "data")), Path(folder, "cache")
        data.chmod(0o755)
        cache.mkdir()
        os.chown(cache, 0, LAB)
        cache.chmod(0o775)
        build(data, cache, "--format", store)
        run("cache", "verify", cache)  # These import all that is needed: others may not be able to read this Python.
        yolomg.open_cache(cache)["a"].alignment(0)
        as_user(60001, [LAB], lambda: build(data, cache, "--set", "step=1"))

        def read():
            assert all(len(read_everything(yolomg.open_cache(cache, m))) == 94 for m in ("default", "default-step1"))
            assert "is sound" in run("cache", "verify", cache)

        as_user(60002, [], read)
        states = {(stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) for path in cache.rglob("*")}
        assert states == {(0o775, LAB), (0o664, LAB)}


def test_a_build_without_the_label_files_keeps_the_labels(own_dataset, cache):
    for labels in own_dataset.parent.glob("*.txt"):
        labels.unlink()
    assert "labels in the cache are kept" in build(own_dataset, cache, "--take-over")
    assert len(yolomg.open_cache(cache)["a"].boxes(3)) == 1


def test_adding_a_video_and_a_recipe_does_not_disturb_a_running_training(own_dataset, cache):
    expected, running = batches_of(cache).batch(5), batches_of(cache)
    running.batch(0)
    add_video(own_dataset.parent, "d", 6)
    build(own_dataset, cache, "--take-over", "--recipe", "default", "--recipe", "paper")
    assert torch.equal(running.batch(5).frames, expected.frames) and torch.equal(running.batch(5).maps, expected.maps)


def test_staging_copies_one_recipe_and_resumes(dataset, cache, clean):
    build(dataset, cache, "--set", "step=1", "--stride", 10)
    run("cache", "stage", cache, "local")
    assert read_everything(yolomg.open_cache("local")) == read_everything(yolomg.open_cache(clean))
    lost, spoilt, *kept = shards(Path("local"))
    assert len(kept) + 2 == len(shards(clean))
    lost.unlink()
    flip(spoilt, 3000)
    before = write_times(Path("local"))
    run("cache", "stage", cache, "local")
    assert all(write_times(Path("local"))[path] == before[path] for path in kept)
    assert "is sound" in run("cache", "verify", "local")


def test_staging_does_not_overwrite_a_real_cache(cache, clean):
    assert "not a staged copy" in run("cache", "stage", clean, cache, ok=False)


def test_staging_does_not_copy_damage(cache):
    victim = shards(cache)[0]
    flip(victim, victim.stat().st_size // 2)
    assert str(victim) in run("cache", "stage", cache, "local", ok=False)
    assert not Path("local", victim.relative_to(cache)).exists()


def test_staging_hides_outdated_videos_but_leaves_them_to_the_run_that_reads_them(own_dataset):
    build(own_dataset, "cache", "--stride", 40)
    run("cache", "stage", "cache", "local")
    reading = yolomg.open_cache("local")["c"]
    (own_dataset.parent / "c.txt").write_text("0 0\n")
    build(own_dataset, "cache", "--stride", 40)
    run("cache", "stage", "cache", "local", "--split", "train")
    assert list(yolomg.open_cache("local")) == ["a", "b"] and reading.frame(0).any()
    run("cache", "stage", "cache", "local", "--split", "test")
    assert yolomg.open_cache("local")["c"].boxes(0).size == 0


def test_two_jobs_can_stage_at_once(clean):
    jobs = [start("cache", "stage", clean, "local", "--split", "train") for _ in range(2)]
    assert [(job.communicate()[0][:6], job.returncode) for job in jobs] == [("Staged", 0)] * 2
    assert "is sound" in run("cache", "verify", "local")
    assert list(yolomg.open_cache("local")) == ["a"]


def test_a_training_setting_stages_by_itself(zarr_cache):
    run("train", "--cache", zarr_cache, *BRIEFLY, "--set", "stage=scratch")
    assert list(yolomg.open_cache(next(Path("scratch").iterdir()))) == ["a", "b"]
    assert "toy, test" in run("eval")


def test_remove_deletes_a_recipe_and_nothing_else(dataset, cache, clean):
    build(dataset, cache, "--set", "step=1", "--stride", 10)
    Path("twin.yaml").write_text("step: 2\n")
    build(dataset, cache, "--recipe", "twin.yaml")
    for name in ("default-step1", "twin"):
        run("cache", "remove", cache, "--motion", name)
    assert contents(cache) == contents(clean)


def test_remove_takes_no_path_for_a_recipes_name(cache):
    assert "has no '../dataset' maps" in run("cache", "remove", cache, "--motion", "../dataset", ok=False)


def test_remove_deletes_old_leftovers_and_nothing_else(own_dataset, cache):
    old = next(path for path in (cache / "videos" / "b").iterdir() if path.is_dir())
    add_video(own_dataset.parent, "b", 12, seed=9)
    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    reading = yolomg.open_cache(cache)["b"]
    build(own_dataset, cache, "--take-over")
    assert "Freed 0 bytes" in run("cache", "remove", cache, "--leftovers") and reading.frame(0).any()
    folder = shards(cache)[0].parent
    dead, live, notes = folder / ".c.9.0123456789ab.tmp", folder / ".c.8.0123456789ab.tmp", folder / ".notes.tmp"
    for path in (dead, notes):
        path.write_text("x")
    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    live.write_text("x")
    before = set(cache.rglob("*"))
    doomed = {dead, old, *old.rglob("*")}
    assert "Leftovers" in run("cache", "info", cache)
    run("cache", "remove", cache, "--leftovers")
    assert before - set(cache.rglob("*")) == doomed


def test_data_that_a_long_training_may_still_read_is_removed_only_on_request(own_dataset, cache):
    reading = yolomg.open_cache(cache)["b"]
    add_video(own_dataset.parent, "b", 12, seed=9)
    build(own_dataset, cache, "--take-over")
    a_week_ago = time.time() - 7 * 24 * 3600
    for path in cache.rglob("*"):
        os.utime(path, (a_week_ago, a_week_ago))
    output = run("cache", "remove", cache, "--leftovers")
    assert "Freed 0 bytes" in output and "--recent" in output and reading.frame(0).any()
    assert "without --leftovers" in run("cache", "remove", cache, "--motion", "default", "--recent", ok=False)
    assert "--recent" not in run("cache", "remove", cache, "--leftovers", "--recent")
    assert not reading.frames.folder.exists() and "is sound" in run("cache", "verify", cache)
