"""A run's loss curves, and a picture of what the network is fed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg.core import pictures
from yolomg.samples.sample import Sample

Row = dict[str, float]


def plot_losses(rows: Sequence[Row], validated_on: str, path: Path) -> None:
    panels = [(f"{name.capitalize()} loss", [f"{name}_loss"]) for name in ("box", "objectness", "class")]
    panels.append((f"Validation: {validated_on}", ["ap50", "ap50_95"]))
    panels = [(title, keys) for title, keys in panels if any(row.get(keys[0]) for row in rows)] or panels[:1]
    figure = Figure(figsize=(4.2 * len(panels), 3.6), layout="constrained")
    for axes, (title, keys) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for key in keys:
            points = [(row["epoch"], row[key]) for row in rows if key in row]
            axes.plot(
                *zip(*points, strict=True), "o-" if key.startswith("ap") else ".-", label=key.upper().replace("_", "-")
            )
        axes.set(xlabel="Epoch", xlim=(0, None), ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
        if len(keys) > 1:
            axes.legend()
    figure.savefig(path, dpi=110)


def plot_batch(images: Sequence[Sample], path: Path, width: int = 384) -> None:
    panels = []
    for image in images[:8]:
        boxes = image.boxes * width / image.frame.shape[1]
        pair = (pictures.magnified(picture, width) for picture in (image.frame, pictures.heat(image.motion)))
        panels.append(np.hstack([pictures.outline(picture, boxes, pictures.LABEL) for picture in pair]))
    pictures.save(pictures.sheet(panels, 2), path)
