"""Counts per split, and box sizes in the bins of the paper's Table I."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg.core.boxes import SIZE_NAMES, SIZE_SIDES, sides
from yolomg.core.console import table
from yolomg.core.labels import EXCUSED, IGNORED, Labels


def target_areas(labels: list[Labels]) -> np.ndarray:
    return np.concatenate([np.empty(0), *(sides(video.targets()).prod(1) for video in labels)])


def size_shares(areas: np.ndarray) -> np.ndarray:
    return np.bincount(np.searchsorted(np.square(SIZE_SIDES), areas), minlength=len(SIZE_NAMES)) / max(len(areas), 1)


def count_tables(splits: dict[str, list[str]], labels: dict[str, Labels]) -> str:
    counts, sizes = [], []
    for split, listed in splits.items():
        present = [labels[name] for name in listed if name in labels]
        frames, labelled = sum(len(video.labelled) for video in present), sum(video.labelled.sum() for video in present)
        with_target = sum(len(np.unique(video.frame[video.class_id >= 0])) for video in present)
        areas = target_areas(present)
        others = (sum((video.class_id == kind).sum() for video in present) for kind in (IGNORED, EXCUSED))
        numbers = (frames, with_target, labelled - with_target, frames - labelled, len(areas), *others)
        counts.append([split, f"{len(present)} of {len(listed)}", *(f"{number:,}" for number in numbers)])
        sizes.append([split, *(f"{share:.1%}" for share in size_shares(areas))])
    header = ["Split", "Videos", "Frames", "With a target", "Empty", "Unlabelled", "Targets", "Ignored", "Excused"]
    return table(header, counts) + "\n\n" + table(["Area in px", *SIZE_NAMES], sizes)


def plot_sizes(splits: dict[str, list[str]], labels: dict[str, Labels], path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    bars, histogram = figure.subplots(1, 2)
    edges = np.geomspace(2, max(np.sqrt(target_areas(list(labels.values())).max(initial=0)), 40) + 1, 40)
    for count, (split, listed) in enumerate(splits.items()):
        areas, width = target_areas([labels[name] for name in listed if name in labels]), 0.8 / len(splits)
        bars.bar(np.arange(len(SIZE_NAMES)) - 0.4 + (count + 0.5) * width, 100 * size_shares(areas), width, label=split)
        histogram.stairs(np.histogram(np.sqrt(areas), edges)[0], edges)
    bars.set(xticks=range(len(SIZE_NAMES)), xticklabels=SIZE_NAMES, xlabel="Box area in pixels", ylabel="% of targets")
    for text in bars.legend().get_texts():
        text.set_parse_math(False)
    histogram.set(xscale="log", xlabel="Square root of the area, in pixels", ylabel="Targets")
    ticks = [side for side in (4, *SIZE_SIDES, 64, 128, 256) if side < edges[-1]]
    histogram.set_xticks(ticks, map(str, ticks))
    histogram.minorticks_off()
    figure.savefig(path, dpi=110)
