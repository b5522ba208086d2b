"""Runs the track classifier, which is an ONNX model that travels inside the first stage's file."""

import base64
import binascii

import numpy as np

from yolomg.core.errors import InputError
from yolomg.inference.onnx_runtime import session_of
from yolomg.tracking.chips import Window


class TrackClassifier:
    def __init__(self, encoded: str, origin: object = "The weights") -> None:
        """`encoded` is the model in Base64. It is so small that it runs on one thread of the CPU."""
        try:
            self.session = session_of(base64.b64decode(encoded, validate=True), threads=1)
            self.chip_seconds = float(self.session.get_modelmeta().custom_metadata_map["chip_seconds"])
        except (binascii.Error, InputError, KeyError, ValueError):
            raise InputError(
                f"{origin}: its track classifier is damaged. Train that again, or use --no-link."
            ) from None

    def __call__(self, windows: Window) -> np.ndarray:
        """(N, 2) logits: that the track follows something that flies, and that it is a bird if it does."""
        return np.asarray(self.session.run(None, windows._asdict())[0])
