import random
import shutil

import pytest
from factories import build, contents, flip, read_everything, run, shards, write_times

import yolomg

FAULTS = {
    "flipped": lambda path: flip(path, path.stat().st_size // 2),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "missing": lambda path: path.unlink(),
}
FILES = ["frames shard", "map shard", "record.json", "alignment.npz", "video.json", "dataset.json", "default.json"]


def pick(cache, kind):
    if kind.endswith("shard"):
        return shards(cache, "frames" if kind == "frames shard" else "motion-*")[1]
    return sorted(cache.rglob(kind))[0]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", FILES)
def test_damage_is_named_on_reading_and_by_verify_and_only_it_is_repaired(dataset, cache, clean, kind, fault):
    victim = pick(cache, kind)
    FAULTS[fault](victim)
    with pytest.raises(yolomg.CacheError) as raised:
        read_everything(yolomg.open_cache(cache))
    assert str(victim if victim.exists() or kind != "default.json" else victim.parent) in str(raised.value)
    assert str(victim) in run("cache", "verify", cache, ok=False)
    others = {path: state for path, state in write_times(cache).items() if path in shards(cache) and path != victim}
    build(dataset, cache)
    assert others.items() <= write_times(cache).items()
    assert contents(cache) == contents(clean)
    assert "is sound" in run("cache", "verify", cache)


def test_a_flipped_bit_anywhere_in_a_shard_is_an_error(cache):
    victim, rng = shards(cache, "motion-*")[1], random.Random(0)
    size = victim.stat().st_size
    for position in [0, 20, 511, 512, size - 1, size - 5, *rng.sample(range(size), 80)]:
        bit = rng.randrange(8)
        flip(victim, position, bit)
        clip = yolomg.open_cache(cache)["a"]
        with pytest.raises(yolomg.CacheError, match=victim.name):
            [clip.motion(i) for i in range(64, 70)]
        flip(victim, position, bit)


def test_a_sound_shard_in_the_wrong_place_is_not_adopted(dataset, cache, clean):
    first, second = shards(cache, "frames")[2:4]
    shutil.copy(first, second)
    (second.parent / "record.json").unlink()
    build(dataset, cache)
    assert contents(cache) == contents(clean)


def test_a_missing_video_folder_is_not_mistaken_for_a_partial_download(cache):
    shutil.rmtree(cache / "videos" / "a")
    assert "video.json: missing" in run("cache", "verify", cache, ok=False)
    assert "incomplete" in run("train", "--cache", cache, ok=False)


def test_damage_met_by_a_loader_worker_is_a_plain_message(cache, blank_plots):
    victim = shards(cache, "frames")[0]
    for position in range(20_000, victim.stat().st_size - 9000, 2000):
        flip(victim, position)
    output = run("train", "--cache", cache, "--recipe", "lite", "--set", "workers=1", ok=False)
    assert victim.name in output and "Traceback" not in output
