"""Opens video for reading, in the same way with every PyAV that yolomg accepts."""

from typing import Any, BinaryIO

import av
from av.container import InputContainer

from yolomg.video.timeline import MAX_SIDE

ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Cameras write titles that are not UTF-8. PyAV reads those unasked since version 19, which dropped the argument."""


def open_container(
    source: str | BinaryIO, options: dict[str, str], driver: str | None = None, timeout_seconds: float | None = None
) -> InputContainer:
    options = {"max_pixels": str(MAX_SIDE**2)} | options
    return av.open(source, "r", driver, options=options, timeout=timeout_seconds, **ANY_METADATA)
