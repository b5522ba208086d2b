"""Shows a frame and its map with their boxes and a zoom on the target, for `yolomg cache preview` and notebooks."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import simplejpeg

from yolomg.cache.maintenance.info import describe_cache
from yolomg.cache.reader import Cache, Clip
from yolomg.core import pictures
from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres, sides, window
from yolomg.core.errors import InputError, suggestion
from yolomg.core.tables import Page, Table, image_tag
from yolomg.motion.alignment import Status
from yolomg.motion.levels import PLAIN

WIDTH, NOTEBOOK_WIDTH = 800, 480
ZOOM_FRAME: pictures.Colour = (255, 220, 0)


def typical_frame(clip: Clip) -> int:
    """Returns the middle one of the stored frames with a target, or of all stored frames if none has one."""
    candidates = [i for i in clip.labelled().tolist() if len(clip.labels.of(i)[0])] or clip.stored
    return candidates[len(candidates) // 2]


def choose_frame(cache: Cache, video: str | None, frame: int | None) -> tuple[Clip, int]:
    """Returns the clip and frame to preview: by default, a typical frame of the first video that has a target."""
    if video is not None and video not in cache:
        raise InputError(f"{cache.path} has no video '{video}'. {suggestion(video, cache)}")
    if not len(cache):
        raise InputError(f"{cache.path} holds no videos. Build it with `yolomg motionmaps`.")
    clip = cache[video or next((name for name in cache if len(cache[name].labels.targets())), next(iter(cache)))]
    if frame is None:
        return clip, typical_frame(clip)
    if clip.places.is_lost[frame : frame + 1].any() and frame >= 0:
        raise InputError(f"{clip.name} has no stored frame {frame}, which is damaged in its video.")
    if not clip.holds(frame):
        raise InputError(
            f"{clip.name} has no stored frame {frame}: it holds 0 to {clip.stored[-1]} in steps of {clip.stride}."
        )
    return clip, frame


def channels_of(clip: Clip, frame: int) -> Iterator[tuple[Rgb, str]]:
    """Yields a titled picture of each of the map's channels, or nothing for a plain map of one channel.

    A channel that has a sign is red above its rest level, and blue below.
    """
    rest, motion = clip.recipe.rest, np.atleast_3d(clip.motion(frame))
    for number, level in enumerate(rest if rest != PLAIN else ()):
        above, below = (pictures.brightened((way * (motion[..., number] - float(level))).clip(0)) for way in (1, -1))
        picture = np.dstack([above, above // 3 + below // 2, below]) if level else pictures.heat(motion[..., number])
        yield picture, f"Channel {number}"


def preview(clip: Clip, frame: int, width: int = WIDTH) -> Rgb:
    """Draws a frame and its map, each with a zoom on the first target, or else on the strongest motion."""
    boxes, alignment = clip.labels.of(frame)[0], clip.alignment(frame)
    centre = centres(boxes[0]) if len(boxes) else alignment.peaks[0, :2].astype(float)
    side = max(int(3 * sides(boxes[0]).max()) if len(boxes) else 0, 80)
    x1, y1, x2, y2 = region = window(centre, side, clip.width, clip.height)
    status = " and ".join(Status(code).name.lower() for code in alignment.status)
    labels = f"{len(boxes)} target(s)" if clip.labels.labelled[frame] else "unlabelled"
    rows = []
    for image, title in (
        (clip.frame(frame), f"{clip.name} frame {frame}: {labels}"),
        (pictures.heat(clip.strength(frame)), f"Motion map. Earlier and later frames: {status}"),
        *channels_of(clip, frame),
    ):
        whole, shrink = pictures.magnified(image, width), width / clip.width
        pictures.outline(whole, np.array([region]) * shrink, ZOOM_FRAME)
        pictures.write(pictures.outline(whole, boxes * shrink, pictures.LABEL), title)
        zoom = len(whole) / (y2 - y1)
        close = pictures.magnified(image[y1:y2, x1:x2], round((x2 - x1) * zoom))
        pictures.write(
            pictures.outline(close, (boxes - [x1, y1, x1, y1]) * zoom, pictures.LABEL), f"Zoom: {x2 - x1} px"
        )
        rows.append(pictures.beside([whole, close]))
    return pictures.sheet(rows, 1)


def preview_html(clip: Clip, frame: int) -> str:
    return image_tag(simplejpeg.encode_jpeg(preview(clip, frame, NOTEBOOK_WIDTH), colorsubsampling="444"), "jpeg")


def cache_html(cache: Cache) -> str:
    """Returns what `yolomg cache info` says, with a preview unless the cache is too incomplete for one."""
    page = describe_cache(cache.layout).html()
    with suppress(InputError):
        page += preview_html(*choose_frame(cache, None, None))
    return page


def clip_html(clip: Clip) -> str:
    """Returns a table of a video's size and labels, with a preview."""
    boxes = clip.labels.targets()
    row = {"Video": clip.name, "Size": f"{clip.width}×{clip.height}", "Frames": len(clip)}
    row |= {"Frames a second": f"{clip.record.fps:.4g}", "Stored": len(clip.stored)}
    row |= {"Labelled": int(clip.labels.labelled.sum()), "Targets": len(boxes)}
    row |= {"Median longer side": f"{np.median(sides(boxes).max(1)):.0f} px" if len(boxes) else None}
    return Page([Table.of([row])]).html() + preview_html(clip, typical_frame(clip))
