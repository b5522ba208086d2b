"""Where caches and runs are when the user does not say."""

import os
from pathlib import Path

from yolomg.errors import InputError

RUNS = Path("runs")


def caches_folder() -> Path:
    return Path(os.environ.get("YOLOMG_CACHE") or "cache")


def only_cache() -> Path:
    from yolomg.cache.layout import HEADER

    found = sorted(header.parent for header in caches_folder().glob(f"*/{HEADER}"))
    if not found:
        raise InputError(
            f"There is no cache in {caches_folder()}. Build one with `make motionmaps DATASET=...`, or try `make demo`."
        )
    if len(found) > 1:
        raise InputError(
            f"There are several caches: {', '.join(map(str, found))}. Choose one with CACHE=DIR (make) or --cache DIR."
        )
    return found[0]


def latest_weights() -> Path:
    found = list(RUNS.glob("*/weights/best.pt"))
    if not found:
        raise InputError(f"There is no trained run in {RUNS}/. Run `make train` first, or name a weights file.")
    return max(found, key=lambda path: path.stat().st_mtime)


def new_run(dataset: str) -> Path:
    """Creates the folder, so that two jobs that start together get one each."""
    RUNS.mkdir(exist_ok=True)
    count = 1
    while True:
        try:
            (run := RUNS / f"{dataset}-{count}").mkdir()
            return run
        except FileExistsError:
            count += 1
