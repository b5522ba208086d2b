"""Races our light network against Ultralytics' smallest model, for the same wall time on one core.

    micromamba create -p ./rival -c conda-forge python=3.12 ultralytics=8.4.25 onnx onnxslim \\
        "pytorch=*=cpu*" "torchvision=*=cpu*"
    for step in prepare train score; do
        python benchmarks/baseline/race.py $step cache/halmstad race --rival-python rival/bin/python
    done
    taskset -c 0 python benchmarks/baseline/frame_rate.py race ANY_1080P_VIDEO
    python benchmarks/baseline/chart.py race race/chart.png

Run these on an idle Linux machine. Each step skips what is already done. Ultralytics runs offline, with the settings in
contenders.py, and our own results are in measured/.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

from contenders import (
    FRAMES_STRIDE,
    MODEL,
    OURS,
    PADDED_1080P,
    RIVALS,
    SHARES,
    TEST_STRIDE,
    TILE,
    TILES,
    Race,
)
from tiles import write_tiles

import yolomg
from yolomg.cache.export import export_cache
from yolomg.core.console import say


def prepare(race: Race) -> None:
    cache = yolomg.open_cache(race.cache)
    export_cache(cache, race.out / "frames", format="yolo", stride=TEST_STRIDE, splits=["val", "test"])
    if not (race.out / "yolo-tiles" / "data.yaml").exists():
        write_tiles(cache, race.out / "yolo-tiles", TILE, TILES)
    data = export_cache(cache, race.out / "yolo-frames", format="yolo", stride=FRAMES_STRIDE, splits="train")
    data.write_text(data.read_text().replace("val: null", "val: ../yolo-tiles/images/val"))


def train(race: Race, name: str, minutes: float) -> None:
    shutil.rmtree(run := race.run(name), ignore_errors=True)  # An interrupted run cannot be timed.
    if name in RIVALS:
        options = RIVALS[name] | {"data": race.out / name / "data.yaml"}
        race.rival("train", model=MODEL, out=run, minutes=minutes, shares=SHARES, options=options)
    else:
        race.ours(run, name, minutes, *SHARES)
    last = race.snapshots(name)[-1]
    say(f"{name}: {last['samples']:,} samples in {last['minutes']:.2f} minutes, {last['cpu_minutes']:.2f} of CPU.")


def score_rival(race: Race, snapshot: Path, split: str, way: dict) -> yolomg.Result:
    """Runs a rival's snapshot on a split, and scores its predictions.json with `eval` as Ultralytics wrote it."""
    folder = snapshot.parent / "-".join(map(str, [snapshot.stem, split, *way.values()]))
    if not (folder / "predictions.json").exists():
        data = race.out / "frames" / "data.yaml"
        race.rival(**way, snapshot=snapshot, data=data, split=split, out=folder)
    if not (folder / "predictions.json").exists():  # It writes none if it found nothing.
        (folder / "predictions.json").write_text("[]")
    if not (result := folder / "eval" / "result.json").exists():
        asked = {"cache": race.cache, "split": split, "stride": TEST_STRIDE, "out": result.parent}
        yolomg.evaluate(folder / "predictions.json", **asked)
    return yolomg.Result.read(result)


def best_way(race: Race, name: str) -> tuple[dict, list[dict]]:
    """Returns the way of running a rival that has the best AP50 on `val`, and the scores of all that were tried.

    It first chooses between the head with NMS and the one without, and then between whole frames and slices.
    """
    side = max(max(clip.width, clip.height) for clip in yolomg.open_cache(race.cache).split("val").clips)
    final, tried = race.run(name) / race.snapshots(name)[-1]["file"], []

    def best_after(ways: list[dict]) -> dict:
        for way in ways:
            scores = score_rival(race, final, "val", way).model_dump(include={"ap50", "ap50_95", "ap_centre"})
            tried.append({"way": way} | scores)
        return max(tried, key=lambda one: (one["ap50"], one["ap50_95"]))["way"]

    best = best_after([{"function": "whole", "side": side, "end2end": end2end} for end2end in (False, True)])
    if name == "yolo-tiles":
        best = best_after([best | {"function": "sliced", "side": slice_side} for slice_side in (TILE, 2 * TILE)])
    return best, tried


def score_ours(race: Race, snapshot: Path) -> yolomg.Result:
    if not (result := snapshot.with_suffix("") / "result.json").exists():
        asked = {"cache": race.cache, "split": "test", "stride": TEST_STRIDE, "out": result.parent}
        yolomg.evaluate(yolomg.export(snapshot), device="cpu", **asked)
    return yolomg.Result.read(result)


def export_final(race: Race, name: str, way: dict) -> None:
    """Puts a contender's final weights into OUT/onnx, where frame_rate.py times them."""
    final, file = race.run(name) / race.snapshots(name)[-1]["file"], race.out / "onnx" / f"{name}.onnx"
    file.parent.mkdir(exist_ok=True)
    if name in OURS:
        shutil.copyfile(final.with_suffix(".onnx"), file)
    elif not file.exists():
        race.rival(
            "export", snapshot=final, height=PADDED_1080P[0], width=PADDED_1080P[1], end2end=way["end2end"], out=file
        )


def score(race: Race, name: str) -> None:
    """Scores a contender's snapshots on the test split, and adds the scores to OUT/scores.json."""
    entry, snapshots = json.loads((race.run(name) / "versions.json").read_text()), race.snapshots(name)
    if name in RIVALS:
        entry["way"], entry["tried_on_val"] = best_way(race, name)
    for snapshot in reversed(snapshots):
        file = race.run(name) / snapshot.pop("file")
        result = score_rival(race, file, "test", entry["way"]) if name in RIVALS else score_ours(race, file)
        snapshot |= result.model_dump(include={"ap50", "ap_centre", "ap50_95", "ap50_interval"})
        say(f"{name} at {snapshot['minutes']:.1f} minutes: AP50 {result.ap50:.3f}, by centre {result.ap_centre:.3f}")
    export_final(race, name, entry.get("way", {}))
    path = race.out / "scores.json"
    scores = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(scores | {name: entry | {"snapshots": snapshots}}, indent=1) + "\n")


def main() -> None:
    names = [*RIVALS, *OURS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["prepare", "train", "score"])
    parser.add_argument("cache", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rival-python", type=Path, required=True, help="The Python that has Ultralytics.")
    parser.add_argument("--minutes", type=float, default=10, help="For each contender. Default: 10.")
    parser.add_argument("--core", type=int, default=0, help="The one core to train on. Default: 0.")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    given = parser.parse_args()
    race = Race(given.cache.absolute(), given.out.absolute(), given.rival_python.absolute())
    race.out.mkdir(parents=True, exist_ok=True)
    if given.step == "prepare":
        return prepare(race)
    if given.step == "train":
        os.sched_setaffinity(0, {given.core})
    for name in given.only:
        if given.step == "train" and not race.snapshots(name):
            train(race, name, given.minutes)
        elif given.step == "score" and race.snapshots(name):
            score(race, name)


if __name__ == "__main__":
    main()
