"""A motion cue of one's own. From this folder:

yolomg motionmaps DATASET --set cue=own_cue:standing_out --set offsets=-4,-2,2,4
"""

import numpy as np


def standing_out(frame, neighbours):
    """By how much each pixel stands out from the median of its neighbours, either way. That leaves no ghosts."""
    change = frame - np.median(neighbours, axis=0)
    return np.dstack([change, -change]).clip(0, 255).astype(np.uint8)
