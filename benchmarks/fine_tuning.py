"""What a lab gains from the shipped weights: five minutes on five clips of one scene, scored on the rest of that scene.

    python benchmarks/fine_tuning.py DATA/halmstad OUT [scratch | pretrained]...

The scene is that of Halmstad's test split, which the shipped weights never trained on.
"""

import sys
from pathlib import Path

import yaml

import yolomg
from yolomg.core.memory import keep_freed_memory

LABELLED = ["V_DRONE_103", "V_DRONE_106", "V_DRONE_109", "V_DRONE_112", "V_BIRD_027"]
"""Every third drone clip, and the first bird clip."""
STARTS = {"scratch": {}, "pretrained": {"init": "pretrained"}}
STRIDE = 10


def scene_cache(halmstad: Path, out: Path) -> yolomg.Cache:
    descriptor = yaml.safe_load((halmstad / "dataset.yaml").read_text())
    scene = descriptor["splits"]["test"]
    splits = {"train": LABELLED, "val": [], "test": [name for name in scene if name not in LABELLED]}
    changes = {"name": "coast", "videos": [f"videos/{name}.mp4" for name in scene], "splits": splits}
    out.mkdir(parents=True, exist_ok=True)
    (out / "coast.yaml").write_text(yaml.safe_dump(descriptor | changes))
    return yolomg.build(out / "coast.yaml", data=halmstad, cache=out / "cache", stride=2)


def main(halmstad: str, out: str, *starts: str) -> None:
    keep_freed_memory()  # As the commands do.
    cache = scene_cache(Path(halmstad), Path(out))
    for start in starts or STARTS:
        run = yolomg.train(cache, recipe="lite", minutes=5, out=Path(out, start), **STARTS[start])
        result = yolomg.evaluate(run, stride=STRIDE)
        print(f"From {start}: AP50 {result.ap50:.3f}, AP by centre {result.ap_centre:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
