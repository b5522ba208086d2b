"""MOTChallenge: rows of `frame,track,x,y,width,height[,counts[,class,visibility]]`."""

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, corners
from yolomg.datasets.formats.text import four, number, rows, whole


def read(file: LabelFile, found: Annotations) -> None:
    found.names = file.class_list()
    for where, fields in rows(file):
        frame = whole(fields[0], where)
        if not 6 <= len(fields) <= 10:
            raise InputError(f"{where}: a MOT row has 6 to 10 fields, not {len(fields)}.")
        counts = len(fields) == 6 or number(fields[6], where) != 0
        # The ten-field layout of MOT15 ends with a position in the world, and has no class.
        class_id = whole(fields[7], where) if len(fields) in (8, 9) else -1
        found.add(Box(frame, corners(*four(fields[2:6], where)), None if class_id < 0 else class_id, where, counts))
