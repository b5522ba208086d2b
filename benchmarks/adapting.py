"""What `adapt` gains at a site, and what it forgets: python benchmarks/adapting.py DATA WORK [--only CASE ...]

DATA and WORK are as for tracking.py. Finished runs are kept in WORK, so several of these can share the cases or seeds.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import yaml
from measuring import markdown
from scored_sets import Sets

import yolomg
from yolomg.cli import main as command
from yolomg.core.console import say
from yolomg.core.memory import keep_freed_memory
from yolomg.results.review import Review
from yolomg.training.adapt.footage import Piece
from yolomg.training.adapt.outcome import figures_of
from yolomg.training.adapt.survey import survey


class Case(NamedTuple):
    dataset: str
    word: str
    """The case uses the videos of the test split whose names hold this word."""
    learnt: slice
    tested: slice
    is_reviewed: bool = False
    """If true, the site is a review that rejects every track that `predict` reports, and its labels are not read."""


CASES = {
    "halmstad": Case("halmstad", "", slice(0, None, 2), slice(1, None, 2)),
    "rejected": Case("halmstad-ir", "BIRD", slice(8), slice(8, None), is_reviewed=True),
}
OTHERS = ("henan", "chase", "anti-uav", "halmstad", "halmstad-ir", "fl-drones", "ard100-sample", "multi-uav")
OTHERS_FRAMES = 500
"""Each of the other sets gives about this many frames, from the starts of its clips. `multi-uav` gives a fifth."""


def site_of(case: Case, names: list[str], sets: Sets, folder: Path) -> Path:
    """Makes a site of these videos for `adapt`, and returns its descriptor or its folder of reviewed results."""
    videos = [next((sets.data / case.dataset / "videos").glob(f"{name}.*")) for name in names]
    if case.is_reviewed:
        command(["predict", *map(str, videos), "--out", str(folder / "site"), "--save", "coco"], standalone_mode=False)
        review = Review(folder / "site")
        reported = [id for id, card in review.cards().items() if card.note.confidence >= review.threshold / 2]
        review.judge(reported, "bird", "benchmark")
        return folder / "site"
    descriptor = yaml.safe_load((sets.data / case.dataset / "dataset.yaml").read_text())
    own = {"videos": [f"videos/{video.name}" for video in videos], "splits": {"train": names}}
    (folder / "site.yaml").write_text(yaml.safe_dump(descriptor | own))
    return folder / "site.yaml"


def scores_of(weights: object, pieces: dict[str, list[Piece]]) -> dict[str, dict]:
    detector = yolomg.Detector.load(weights)
    config = detector.config(confidence=0, look_ahead=True)
    return {
        name: figures_of(survey(config, some, name), detector.track_confidence)._asdict()
        for name, some in pieces.items()
    }


def measured(name: str, seed: int | None, sets: Sets) -> dict:
    """Returns the scores of a case after adapting with this seed, or those of the shipped weights if it is None."""
    folder, case = sets.work / "adapting" / f"{name}-{seed}", CASES[name]
    if not (kept := folder / "scores.json").exists():
        folder.mkdir(parents=True)
        cache = sets.cache(case.dataset)
        names = [video for video in cache.splits["test"] if case.word in video]
        pieces = {"site": [Piece(cache[video], range(len(cache[video]))) for video in names[case.tested]]}
        for other in (other for other in OTHERS if other != case.dataset):
            clips = sets[other][1]
            frames = OTHERS_FRAMES // len(clips) // (5 if other == "multi-uav" else 1)
            pieces[other] = [Piece(clip, range(min(len(clip), frames))) for clip in clips]
        weights, seconds = "pretrained", 0
        if seed is not None:
            site, started = site_of(case, names[case.learnt], sets, folder), time.perf_counter()
            data = None if case.is_reviewed else sets.data / case.dataset
            weights = yolomg.adapt(site, data=data, cache=folder / "cache", out=folder / "run", seed=seed)
            seconds = time.perf_counter() - started
        kept.write_text(json.dumps({"seconds": seconds, "sets": scores_of(weights, pieces)}))
    return json.loads(kept.read_text())


def row_of(title: str, run: dict, before: dict) -> list[str]:
    site, others = run["sets"]["site"], {name: one for name, one in run["sets"].items() if name != "site"}
    cells = [title, f"{site['ap_centre']:.3f}" if site["targets"] else "", f"{site['missed']} of {site['targets']}"]

    def worst(change: dict[str, float]) -> str:
        return f"{min(change.values()):+.3f} ({min(change, key=change.get)})" if run["seconds"] else ""

    ap = {name: one["ap_centre"] - before["sets"][name]["ap_centre"] for name, one in others.items()}
    recall = {name: (before["sets"][name]["missed"] - one["missed"]) / one["targets"] for name, one in others.items()}
    alarms = max(one["false_boxes"] / one["frames"] for one in others.values())
    return [*cells, str(site["false_boxes"]), worst(ap), worst(recall), f"{alarms:.2f}", f"{run['seconds']:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    keep_freed_memory()  # As the commands do.
    sets = Sets(options.data.absolute(), options.work)
    for name in options.only:
        before, runs = measured(name, None, sets), {seed: measured(name, seed, sets) for seed in options.seeds}
        rows = [row_of("Shipped", before, before), *(row_of(f"Seed {seed}", runs[seed], before) for seed in runs)]
        header = [name, "AP by centre", "Missed", "False boxes", "Worst AP elsewhere", "Worst recall"]
        header += ["Most false boxes a frame elsewhere", "Seconds"]
        sites = [run["sets"]["site"] for run in (before, *runs.values())]
        errors = [1 - site["ap_centre"] if site["targets"] else site["false_boxes"] for site in sites]
        removed, target = 1 - statistics.mean(errors[1:]) / errors[0], 0.4 if sites[0]["targets"] else 0.5
        say(f"{markdown(header, rows)}\n\nError removed: {removed:.0%} (target: {target:.0%}).\n")


if __name__ == "__main__":
    main()
