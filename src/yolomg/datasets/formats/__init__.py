"""Label readers. Each fills an `Annotations` with what one file says, as written."""

from yolomg.datasets.formats import coco, cvat, drone_vs_bird, mot, nps, otb, voc, yolo
from yolomg.datasets.formats.annotations import Format

FORMATS = {
    "voc": Format(voc.read, ".xml", per_frame=True),
    "yolo": Format(yolo.read, ".txt", per_frame=True),
    "coco": Format(coco.read, ".json", names_videos=True),
    "mot": Format(mot.read, ".txt", first_frame=1, first_class=1),
    "cvat": Format(cvat.read, ".xml", first_frame=0),
    "drone-vs-bird": Format(drone_vs_bird.read, ".txt", first_frame=0),
    "dogfight": Format(nps.read_dogfight, ".txt", first_frame=0),
    "purdue": Format(nps.read_purdue, ".txt", first_frame=1),
    "otb": Format(otb.read, ".txt", first_frame=0),
}
