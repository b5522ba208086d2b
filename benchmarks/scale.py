"""A dataset of ARD100's size, 100 videos and 200,000 frames: python benchmarks/scale.py [CACHE]

The labels and the cache's records are full size. The frames are tiny, as 200 GB of them would not change
the figures measured here. `verify` is timed on CACHE, a real cache, if one is named.
"""

import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from measuring import command, compare, forget, seconds

import yolomg
from yolomg.cache.format.layout import DATASET, Layout
from yolomg.cache.format.tiles import encode_image
from yolomg.cache.maintenance.verify import verify_cache
from yolomg.core.detections import Found
from yolomg.datasets.loading import load_dataset
from yolomg.formats.coco import CocoWriter
from yolomg.motion.alignment import PEAKS
from yolomg.motion.recipe import load_motion_recipe
from yolomg.preprocess.build import update
from yolomg.preprocess.plan import shards as plan
from yolomg.preprocess.plan.state import wanted_state
from yolomg.preprocess.probe.inventory import Inventory, label_all
from yolomg.preprocess.probe.probing import Video
from yolomg.video.timeline import Timeline

FRAMES = 2058
"""Each video has this many frames, so that the 35 test videos hold about 72,000."""
VOC = """<annotation>
  <folder>{0}</folder><filename>{0}_{1:04d}.jpg</filename><source><database>Unknown</database></source>
  <size><width>1920</width><height>1080</height><depth>3</depth></size><segmented>0</segmented>
  <object><name>Drone</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>
    <bndbox><xmin>{2}</xmin><ymin>400</ymin><xmax>{3}</xmax><ymax>412</ymax></bndbox></object>
</annotation>"""
OPEN = """
import sys, time
started = time.perf_counter()
import yolomg
yolomg.open_cache
imported = time.perf_counter()
cache = yolomg.open_cache(sys.argv[1])
frames = sum(len(clip.labelled()) for name in ("train", "val", "test") for clip in cache.split(name).clips)
peak = next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line)
print(f"Opening {len(cache)} videos with {frames:,} labelled frames: {time.perf_counter() - imported:.2f} s "
      f"after {imported - started:.2f} s of imports, {int(peak) / 1000:.0f} MB (target 1 s, 200 MB)")
"""


def write_annotations(path: Path, names: list[str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in names:
            for i in range(FRAMES):
                text = VOC.format(name, i + 1, 100 + i // 2, 116 + i // 2)
                archive.writestr(f"annotations/{name}/{name}_{i + 1:04d}.xml", text)


def write_cache(layout: Layout, dataset, inventory: Inventory) -> None:
    """Writes the cache through the real writer, with one small tile for each frame."""
    named = load_motion_recipe()
    layout.create()
    update.name_recipe(layout, named)
    for name, video in inventory.videos.items():
        update.enter_video(layout, video, inventory.records[name].replace(width=16, height=16))
        for recipe in (None, named.recipe):
            writer = plan.plan_array(layout, video._replace(timeline=Timeline(FRAMES, 16, 16)), recipe, 1).writer
            tiles = encode_image(np.zeros((16, 16, *writer.tiling.depth), np.uint8), writer.tiling)
            for shard in range(writer.tiling.shards):
                count = len(writer.tiling.frames_of(shard))
                row = {"homographies": [np.eye(3).tolist()] * 2, "status": [0, 0], "peaks": [[0, 0, 0]] * PEAKS}
                notes = {key: [value] * count for key, value in row.items() if recipe}
                writer.write(shard, tiles * count, {"libraries": [], **notes})
            writer.finish()
    layout.write(layout.root / DATASET, wanted_state(layout, dataset, inventory, set(), set()).dataset)


def time_scoring(cache: Path, path: Path, each: int = 100) -> None:
    """Times `eval` on as many detections in each frame as the strict protocol counts, a few of them on the target."""
    rng, frames = np.random.default_rng(0), 0
    with path.open("w") as file:
        writer = CocoWriter(file, ["drone"])
        for clip in yolomg.open_cache(cache).split("test").clips:
            for i in range(len(clip)):
                xyxy = np.tile(rng.uniform(0, 1000, (each, 2)), 2) + np.array([0, 0, 14, 10])
                xyxy[::25] = clip.labels.of(i)[0] + rng.normal(0, 1.5, (each // 25, 4))
                confidence = np.sort(rng.uniform(0.18, 1, each).astype(np.float32) ** 4)[::-1]
                writer.add(clip.name, i, clip.width, clip.height, Found(xyxy, confidence, np.zeros(each, int)))
                frames += 1
        writer.finish()
    taken, peak = command("eval", path, "--cache", cache)
    print(
        f"Scoring {frames:,} frames with {each} saved detections each ({path.stat().st_size / 1e6:.0f} MB): "
        f"{taken:.0f} s, {peak:.0f} MB (target 60 s, 2000 MB)"
    )


def time_verifying(cache: Path) -> None:
    files = [path for path in cache.rglob("*") if path.is_file()]

    def rate(action, cold: bool) -> float:
        if cold:
            forget(cache)
        return sum(path.stat().st_size for path in files) / 1e6 / seconds(action, time.perf_counter)

    def verify() -> None:
        verify_cache(Layout.open(cache))

    contenders = {
        "reading the files, cold": lambda: rate(lambda: [len(path.read_bytes()) for path in files], True),
        "verify, cold (target: that, or 500)": lambda: rate(verify, True),
        "verify, from the page cache": lambda: rate(verify, False),
    }
    compare("MB a second", contenders, 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        dataset, layout = load_dataset("ard100", Path(folder)), Layout(Path(folder, "cache"), "zarr", False)
        names = [name for split in dataset.descriptor.splits.values() for name in split]
        write_annotations(Path(folder, "annotations.zip"), names)
        inventory = Inventory(
            {name: Video(name, Path(name), "", name.zfill(16), Timeline(FRAMES, 1920, 1080), name) for name in names}
        )
        started = time.perf_counter()
        label_all(dataset, inventory)
        taken, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        boxes = sum(len(record.labels.frame) for record in inventory.records.values())
        print(f"Reading {boxes:,} VOC files from a zip: {taken:.1f} s, {peak:.0f} MB (target 30 s, 500 MB)")
        write_cache(layout, dataset, inventory)
        print(f"Files and folders in the cache: {len(list(layout.root.rglob('*'))):,} (target 10,000)", flush=True)
        subprocess.run([sys.executable, "-c", OPEN, layout.root], check=True)
        time_scoring(layout.root, Path(folder, "predictions.json"))
    for cache in sys.argv[1:]:
        time_verifying(Path(cache))
