"""Quality of the default motion maps on real footage: python benchmarks/maps.py DATA

DATA holds ard100-sample/ and aerial/; docs/figures.md describes them.
"""

import sys
from pathlib import Path

import authors
import cv2
import numpy as np

from yolomg.motion.recipe import load_motion_recipe
from yolomg.motion.scale import enlarge
from yolomg.motion.window import MotionWindow


def our_maps(frames_bgr, **settings):
    recipe = load_motion_recipe("default", settings).recipe
    stream, (height, width) = MotionWindow(recipe), frames_bgr[0].shape[:2]
    motions = [m for i, f in enumerate(frames_bgr) for m in stream.push(i, cv2.cvtColor(f, cv2.COLOR_BGR2RGB))]
    return [enlarge(m.map, recipe.reduce, (0, 0, width, height)) for m in (*motions, *stream.finish())]


def agreement(sample, folder):
    def signal(motion):
        return np.clip(motion[16:-16, 16:-16].astype(float) - 3, 0, None).ravel()

    theirs = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.glob("*.jpg"))]
    ours = our_maps(sample, frames=2, step=1)
    scores = [np.corrcoef(signal(ours[i]), signal(theirs[i]))[0, 1] for i in range(2, 10)]
    print(f"Correlation with the authors' maps, frames 2-9: {min(scores):.3f} to {max(scores):.3f} (target 0.97)")


def residual(video):
    frames, inner = list(authors.decoded(video)), np.s_[:, 48:-48, 48:-48]
    ours = np.array([our_maps(frames[i - 1 : i + 2], step=1)[1] for i in range(5, 90, 10)])[inner]
    full = np.array([authors.motion_map(*frames[i - 1 : i + 2]) for i in range(5, 90, 10)])[inner]
    print(
        f"Residual on {video.stem}: mean {ours.mean():.2f} against {full.mean():.2f} at full resolution, "
        f"ratio {ours.mean() / full.mean():.2f} (target 1.10); "
        f"above 8: {(ours > 8).mean():.2%} against {(full > 8).mean():.2%}"
    )


def local_correction(video):
    frames, shares = list(authors.decoded(video)), []
    for settings in ({}, {"local": True}, {"combine": "min"}, {"local": True, "combine": "min"}):
        maps = np.array([our_maps(frames[i - 1 : i + 2], step=1, **settings)[1] for i in range(5, 90, 10)])
        shares.append((maps[:, 48:-48, 48:-48] > 8).mean())
    print(
        f"Pixels above 8 on {video.stem}: {shares[0]:.2%}; with local {shares[1]:.2%}, which is "
        f"{shares[1] / shares[0]:.2f} of that (target 0.5); with min {shares[2]:.2%}; with both {shares[3]:.2%}"
    )
    kept = []
    for side in (4, 6, 8, 12):
        crossed, boxes = with_squares(frames[43:48], side)
        plain, local = (our_maps(crossed, local=local)[2] for local in (False, True))
        kept.append(np.mean([local[box].max() / plain[box].max() for box in boxes]))
    print(f"  Peak that local keeps of 4, 6, 8 and 12 px targets: {', '.join(f'{k:.2f}' for k in kept)} (target 0.9)")


def with_squares(frames, side):
    """Returns the frames with dark squares that cross them at 3 px a frame, and the squares' slices in the third."""
    rng, (height, width) = np.random.default_rng(side), frames[0].shape[:2]
    across, down = range(100, width - 220, 200), range(100, height - 180, 180)
    places, frames = [(x + rng.integers(99), y + rng.integers(99)) for x in across for y in down], np.array(frames)
    for number, frame in enumerate(frames):
        for x, y in places:
            frame[y : y + side, x + 3 * number : x + 3 * number + side] = 20
    return frames, [np.s_[y : y + side, x + 6 : x + 6 + side] for x, y in places]


def tiny_targets(sample, side):
    frames, boxes = with_squares(sample[3:8], side)
    ours, full = our_maps(frames)[2], authors.motion_map(*frames[::2])
    kept = [ours[box].max() / full[box].max() for box in boxes]
    print(f"Peak kept for {side} px targets: mean {np.mean(kept):.2f}, least {min(kept):.2f} (target 0.8)")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    sample = [cv2.imread(str(path)) for path in sorted(data.glob("ard100-sample/frames/*/*.jpg"))]
    agreement(sample, data / "ard100-sample/authors-maps")
    for video in sorted(data.glob("aerial/*.mp4")):
        residual(video)
        local_correction(video)
    for side in (4, 6, 8, 12):
        tiny_targets(sample, side)
