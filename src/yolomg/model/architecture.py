"""Names the parts of a network, and finds the code that each name stands for."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from yolomg.core import own_code
from yolomg.core.errors import InputError
from yolomg.motion.levels import PLAIN

BUILT_IN = {
    "network": {"paper": "yolomg.model.paper:PaperNetwork", "lite": "yolomg.model.lite:LiteNetwork"},
    "backbone": {"paper": "yolomg.model.paper:PaperBackbone", "lite": "yolomg.model.lite:LiteBackbone"},
    "fusion": {"adaptive": "yolomg.model.fusion:AdaptiveFusion", "concat": "yolomg.model.fusion:Concatenation"},
}
TIMM = re.compile(r"timm:([\w.-]+)")
"""A timm backbone is one of timm's own models, so that a checkpoint cannot name a repository or a folder to read."""


def checked_name(name: str, field: ValidationInfo) -> str:
    part = str(field.field_name)
    if not name or (part == "backbone" and TIMM.fullmatch(name)):
        return name
    return own_code.checked_name(part, name, BUILT_IN[part])


PartName = Annotated[str, AfterValidator(checked_name)]
"""A part is named by a built-in name in any case, or by `module:callable`. Checking the name imports nothing.

The field that has this type must be named as a key of `BUILT_IN`.
"""


def load_part(part: str, name: str) -> Callable[..., Any]:
    return own_code.imported(part, BUILT_IN[part].get(name, name))


class Architecture(BaseModel):
    """An architecture holds all that is needed to build the network that a state dict belongs to."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    classes: int = 1
    """The network tells this many classes apart."""
    inputs: Literal["rgb+motion", "rgb+rgb"] = "rgb+motion"
    """The second stream is the motion map, or the frame again."""
    network: PartName = "paper"
    backbone: PartName | None = None
    """None selects the network's own backbone."""
    fusion: PartName = "adaptive"
    """This block fuses the two streams."""
    small_head: bool = True
    """If true, the network has a head at stride 2."""
    flying: bool = False
    """If true, the head also scores anything that flies, whether it is a target or not."""
    rest: tuple[int, ...] = PLAIN
    """Each of the map's channels has this level where nothing moves."""

    @property
    def timm_model(self) -> str | None:
        """Names the timm model that is the backbone, if one is."""
        named = TIMM.fullmatch(self.backbone or "")
        return named[1] if named else None

    @property
    def own_code(self) -> list[str]:
        """Lists the parts that are named as `module:callable`."""
        names = self.network, None if self.timm_model else self.backbone, self.fusion
        return [name for name in names if name and ":" in name]

    def require_named(self, code: Collection[str], origin: object) -> None:
        """Refuses custom parts that `code` does not list. Importing a module runs it, so no file may choose one."""
        if unnamed := [name for name in dict.fromkeys(self.own_code) if name not in code]:
            options = " ".join(f"--code {name}" for name in unnamed)
            raise InputError(
                f"{origin}: these weights need {', '.join(unnamed)}, and a checkpoint never imports code by itself. "
                f"If you trust that code, add {options}, or code={unnamed} in Python."
            )
