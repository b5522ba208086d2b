import random

import pytest

from yolomg.datasets.descriptor import Descriptor
from yolomg.datasets.splits import LabelContent, resolve_splits

DESCRIPTOR = Descriptor(name="lab", videos="*", rest="train")


def splits_of(contents, earlier=()):
    return {"val": []} | resolve_splits(DESCRIPTOR, sorted(contents), contents, dict(earlier))[0]


def test_nothing_changes_sides_as_videos_are_added():
    splits = {"train": [], "val": []}
    for count in range(1, 30):
        earlier, splits = splits, splits_of({f"video_{n}": LabelContent.TARGETS for n in range(count)}, splits)
        assert all(set(earlier[side]) <= set(splits[side]) for side in earlier), f"{count=}"
        assert splits["train"] and bool(splits["val"]) == (count > 1)


@pytest.mark.parametrize("other", [LabelContent.UNLABELLED, LabelContent.EMPTY])
@pytest.mark.parametrize("name", "ab")
def test_the_only_video_with_targets_trains(name, other):
    contents = dict.fromkeys("ab", other) | {name: LabelContent.TARGETS}
    assert not splits_of(contents)["val"] and name in splits_of(contents, {"val": [name]})["train"]


@pytest.mark.parametrize("seed", range(40))
def test_it_holds_out_only_the_best_leaves_one_to_train_and_a_second_build_agrees(seed):
    rng = random.Random(seed)
    contents = {f"v{rng.randrange(1000)}": rng.choice(list(LabelContent)) for _ in range(rng.randint(1, 12))}
    splits = splits_of(contents)
    best = {video for video in contents if contents[video] == max(contents.values())}
    assert set(splits["val"]) < best and bool(splits["val"]) == (len(best) > 1)
    assert splits_of(contents, splits) == splits


def test_an_earlier_hold_out_without_targets_stays_and_is_joined_by_one_with_some():
    splits = splits_of(
        {"a": LabelContent.EMPTY, "b": LabelContent.TARGETS, "c": LabelContent.TARGETS}, {"val": ["a"], "train": ["b"]}
    )
    assert splits == {"train": ["b"], "val": ["a", "c"]}
