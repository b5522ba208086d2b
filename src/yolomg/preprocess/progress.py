"""Follows a build by the shards that appear on disk, which works the same for every engine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from yolomg.core.console import progress
from yolomg.preprocess.plan import Piece


@contextmanager
def following(runs: list[list[Piece]], workers: int) -> Iterator[None]:
    waiting, stop = [list(run) for run in runs], threading.Event()
    with progress("Building", sum(piece.frames for run in runs for piece in run), "frames") as advance:

        def look(most: int) -> None:
            for run in islice(filter(None, waiting), most):
                while run and all(array.writer.shard_path(shard).exists() for array, shard in run[0].shards):
                    advance(run.pop(0).frames)

        def watch() -> None:
            while not stop.wait(0.5):
                look(4 * workers + 16)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
        look(len(waiting))
