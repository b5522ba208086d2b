"""`yolomg eval`: scores a checkpoint on one split of a cache."""

from pathlib import Path
from typing import Any

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache
from yolomg.console import progress, say
from yolomg.errors import InputError
from yolomg.evaluate.detect import detect_frames, labelled_frames
from yolomg.evaluate.plots import plot_results
from yolomg.evaluate.strict import score
from yolomg.model.checkpoint import Checkpoint, network_of
from yolomg.model.device import pick_device
from yolomg.model.inference import FrameDetector


def cache_for(checkpoint: Checkpoint, path: Path) -> Cache:
    """The cache with the maps that the network was trained on, under whatever name they have there."""
    layout, trained = Layout.open(path.absolute()), checkpoint["motion"]
    names = [name for name, recipe in layout.recipes().items() if recipe["key"] == trained["key"]]
    if not names:
        settings = " ".join(f"--set {key}={value}".lower() for key, value in trained["settings"].items())
        raise InputError(
            f"{path} lacks the '{trained['name']}' maps that these weights were trained on. "
            f"Add them with `yolomg motionmaps DATASET --cache {path} {settings}`."
        )
    cache = Cache(layout, trained["name"] if trained["name"] in names else names[0])
    if [name.casefold() for name in cache.classes] != [name.casefold() for name in checkpoint["classes"]]:
        raise InputError(
            f"{path} has the classes {cache.classes}, but the weights were trained on {checkpoint['classes']}."
        )
    return cache


def evaluate(
    checkpoint: Checkpoint, cache: Cache, split: str, stride: int, device: str, pictures: Path | None
) -> dict[str, Any]:
    """The scores, stamped with what they were measured on."""
    chosen = cache.split(split)
    stride = chosen.common_stride(stride)
    frames = labelled_frames(chosen.clips, stride)
    if not frames:
        raise InputError(
            f"{cache.path}: {chosen.title} has no labelled frames at stride {stride}. Choose another --split."
        )
    say(f"Scoring {len(frames):,} frames of {cache.name}, {chosen.title}.")
    detector, results = FrameDetector(network_of(checkpoint), pick_device(device)), []
    with progress("Scoring", len(frames), "frames") as advance:
        for result in detect_frames(detector, frames):
            results.append(result)
            advance(1)
    scores = score(results, checkpoint["confidence"])
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        plot_results(results, scores, cache, f"{cache.name}, {chosen.title}", pictures)
    sources = set(checkpoint["trained_on"])
    return scores._asdict() | {
        "protocol": "strict",
        "dataset": cache.name,
        "split": split,
        "partial": bool(chosen.missing),
        "videos": len(chosen.clips),
        "missing_videos": chosen.missing,
        "trained_videos": [clip.name for clip in chosen.clips if clip.record["source"] in sources],
        "stride": stride,
        "label_source": cache.dataset["label_source"],
        "motion": checkpoint["motion"],
    }


def describe(result: dict[str, Any]) -> str:
    listed = result["videos"] + len(result["missing_videos"])
    partial = f" (partial: {result['videos']} of {listed} videos)" if result["partial"] else ""
    lines = [
        f"{result['dataset']}, {result['split']}{partial}: {result['frames']:,} frames at stride {result['stride']}, "
        f"{result['targets']:,} targets, {result['protocol']} protocol",
        f"AP50 {result['ap50']:.3f}   AP50-95 {result['ap50_95']:.3f}"
        + ("" if result["targets"] else "   (no targets to find)"),
        f"At confidence {result['confidence']:.2f}: precision {result['precision']:.3f}, "
        f"recall {result['recall']:.3f}, "
        f"{result['false_alarms_per_frame']:.3f} false alarms per frame",
    ]
    if result["trained_videos"]:
        lines.append(
            f"{len(result['trained_videos'])} of these videos were trained on, so this is no test of new footage."
        )
    return "\n".join(lines)
