"""What the user asked `yolomg eval` for. None stands for a default that depends on what is being scored."""

import os
from dataclasses import dataclass
from pathlib import Path

from yolomg.evaluation.matching import CENTRE, Criterion
from yolomg.evaluation.report import EvalSet


@dataclass(frozen=True)
class Request:
    cache: Path | None = None
    split: str | None = None
    stride: int | None = None
    protocol: str = "strict"
    motion: str | None = None
    mode: str | None = None
    link: bool = False
    confidence: float | None = None
    device: str = "auto"
    out: Path | None = None
    match: str = "iou"
    iou: float | None = None

    @property
    def criterion(self) -> Criterion:
        return CENTRE if self.match == "centre" else Criterion(self.iou or 0.5)

    def folder(self, home: Path, stem: str, eval_set: EvalSet) -> Path | None:
        """Each way of scoring has its own. A colleague's run may be read-only, and then there is none."""
        choices = (
            *(
                stem,
                eval_set.cache.name,
                eval_set.split.name,
                f"stride{eval_set.stride}",
                self.protocol != "strict" and self.protocol,
            ),
            self.match == "centre" and "centre",
            self.iou and f"iou{self.iou:g}",
            *(self.motion, self.mode == "guided" and self.mode, self.link and "linked"),
            self.confidence is not None and f"confidence{self.confidence:g}",
        )
        name = "-".join(choice for choice in choices if choice)
        return self.out or (home / "eval" / name if os.access(home, os.W_OK) else None)
