"""Who races, with which settings, and how a contender's process is started."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from matplotlib import get_data_path

HERE = Path(__file__).parent
MODEL = "yolo26n.yaml"
SHARES = [0.1, 0.2, 0.4, 0.7, 1]
"""A snapshot of the weights is kept after each of these shares of a run's time."""
TEST_STRIDE = 20
PADDED_1080P = (1088, 1920)

TILE, TILES = 96, 4000
FRAMES_STRIDE = 160
"""The rival's whole frames are exported at this stride.

Ultralytics lowers its rate once an epoch, so both its tiles and its frames are few enough for several epochs.
"""
FITTED = {"optimizer": "AdamW", "lr0": 0.002, "momentum": 0.9, "warmup_bias_lr": 0.0, "close_mosaic": 1}
"""Ultralytics' `optimizer=auto` picks these for a short run. MuSGD is very slow on a CPU without bfloat16."""
SHORTEST_WARM_UP = {"warmup_epochs": 0.01}
"""With this, Ultralytics warms up for 100 steps. Its default of three epochs would take much of the run."""
RIVALS = {
    "yolo-tiles": FITTED | SHORTEST_WARM_UP | {"imgsz": TILE, "batch": 16, "nbs": 16, "scale": 0.3},
    "yolo-frames": FITTED | SHORTEST_WARM_UP | {"imgsz": 640, "batch": 2, "nbs": 2, "scale": 0.3, "lr0": 0.001},
}
OURS = ["lite"]
"""Each of our contenders is named after its training recipe."""
TITLES = {
    "yolo-tiles": "YOLO26n on tiles",
    "yolo-frames": "YOLO26n on whole frames",
    "lite": "yolomg lite",
}

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
OUR_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_MMAP_MAX_": "0"}
"""These variables give the rival the allocator settings that the `yolomg` command sets for itself."""


@dataclass(frozen=True)
class Race:
    cache: Path
    out: Path
    rival_python: Path

    def run(self, name: str) -> Path:
        return self.out / "runs" / name

    def snapshots(self, name: str) -> list[dict]:
        """Returns the records of a contender's snapshots, or an empty list until its run has finished."""
        is_finished = (self.run(name) / "versions.json").exists()
        return json.loads((self.run(name) / "snapshots.json").read_text()) if is_finished else []

    def start(self, *command: object, **variables: str) -> None:
        with (self.out / "log.txt").open("a") as log:
            environment = os.environ | ONE_THREAD | OFFLINE | variables
            subprocess.run(list(map(str, command)), env=environment, cwd=self.out, stdout=log, stderr=log, check=True)

    def ours(self, *arguments: object) -> None:
        self.start(sys.executable, HERE / "ours.py", self.cache, *arguments)

    def rival(self, function: str, **arguments: object) -> None:
        """Calls a function of rival.py in Ultralytics' environment, with a font in place so that it downloads none."""
        (config := self.out / "config" / "Ultralytics").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), config / "Arial.ttf")
        command = (self.rival_python, HERE / "rival.py", function, json.dumps(arguments, default=str))
        self.start(*command, YOLO_CONFIG_DIR=str(config.parent), PYTHONPATH="", **OUR_ALLOCATOR)
