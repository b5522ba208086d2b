"""Compares short runs of `lite` with those of a pretrained backbone and of networks that see neighbours.

OMP_NUM_THREADS=1 PYTHONPATH=examples python benchmarks/variants.py HALMSTAD SCRATCH [VARIANT ...]
"""

import statistics
import sys
from pathlib import Path

import yaml
from measuring import markdown, seconds, spread

import yolomg
from yolomg.core.memory import keep_freed_memory

RESNET = "timm:resnet18.a1_in1k"
VARIANTS = {
    "lite": {},
    "resnet18": {"backbone": RESNET},
    "resnet18-frozen": {"backbone": RESNET, "backbone_rate": 0},
    "three-frames": {"network": "own_neighbours:ThreeFrames"},
    "one-frame": {"network": "own_neighbours:OneFrame"},
}
SPLITS = {
    "train": [*(f"V_DRONE_{n:03}" for n in (3, 14, 28, 36, 56, 72, 85, 98)), "V_BIRD_002", "V_BIRD_010"],
    "test": [*(f"V_DRONE_{n}" for n in range(103, 115, 2)), "V_BIRD_027", "V_BIRD_038"],
}
SHORT = {"epochs": 2, "crop": 64, "workers": 0, "validations": 1, "val_frames": 5}
SEEDS, SCORED_STRIDE = 3, 25


def cache_of(halmstad: Path, scratch: Path) -> yolomg.Cache:
    (scratch / "data/videos").mkdir(parents=True, exist_ok=True)
    for file in ["labels", *(f"videos/{name}.mp4" for names in SPLITS.values() for name in names)]:
        if not (link := scratch / "data" / file).exists():
            link.symlink_to(halmstad.absolute() / file)
    descriptor = yaml.safe_load((halmstad / "dataset.yaml").read_text()) | {"splits": SPLITS}
    (scratch / "data/dataset.yaml").write_text(yaml.safe_dump(descriptor))
    return yolomg.build(scratch / "data/dataset.yaml", cache=scratch / "cache", jobs=1)


def measure(cache: yolomg.Cache, out: Path, settings: dict) -> tuple[float, ...]:
    """Returns the AP50, the AP by centre, the CPU seconds to train, and the CPU ms to score a frame."""
    code, results = settings.get("network", ()), []
    training = seconds(lambda: yolomg.train(cache, recipe="lite", out=out, **SHORT | settings))
    scoring = seconds(lambda: results.append(yolomg.evaluate(out, stride=SCORED_STRIDE, code=code)))
    frames = sum(len(clip.labelled(SCORED_STRIDE)) for clip in cache.split("test").clips)
    print(out.name, figures := (results[0].ap50, results[0].ap_centre, training, 1000 * scoring / frames), flush=True)
    return figures


def main(halmstad: str, scratch: str, *names: str) -> None:
    keep_freed_memory()
    cache, rows = cache_of(Path(halmstad), Path(scratch)), []
    for name in names or VARIANTS:
        each = (VARIANTS[name] | {"seed": seed} for seed in range(SEEDS))
        runs = [measure(cache, Path(scratch, f"{name}-{settings['seed']}"), settings) for settings in each]
        ap50, by_centre, *costs = zip(*runs, strict=True)
        rows.append(
            [name, spread(ap50, ".2f"), spread(by_centre, ".2f"), *(f"{statistics.median(c):.0f}" for c in costs)]
        )
    print(markdown(["Network", "AP50", "AP by centre", "CPU s to train", "CPU ms to score a frame"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
