"""A motion cue of one's own. From this folder:

yolomg motionmaps DATASET --set cue=own_cue:standing_out --set offsets=-4,-2,2,4
"""

import numpy as np


def standing_out(frame, neighbours):
    """Returns how far each pixel lies above and below the median of its neighbours, which leaves no ghosts."""
    change = frame - np.median(neighbours, axis=0)
    return np.dstack([change, -change]).clip(0, 255).astype(np.uint8)
