"""The names of a network's parts, and the code that each stands for."""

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


def checked_name(name: str, field: ValidationInfo) -> str:
    return name and own_code.checked_name(part := str(field.field_name), name, BUILT_IN[part])


PartName = Annotated[str, AfterValidator(checked_name)]
"""For a field that is a key of `BUILT_IN`: a built-in name in any case, or `module:callable`. Nothing is imported."""


def load_part(part: str, name: str) -> Callable[..., Any]:
    return own_code.imported(part, BUILT_IN[part].get(name, name))


class Architecture(BaseModel):
    """All that is needed to build the network that a state dict belongs to."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    classes: int = 1
    inputs: Literal["rgb+motion", "rgb+rgb"] = "rgb+motion"
    network: PartName = "paper"
    backbone: PartName | None = None
    """None for the network's own."""
    fusion: PartName = "adaptive"
    small_head: bool = True
    flying: bool = False
    """Whether the head also scores whatever flies."""
    rest: tuple[int, ...] = PLAIN
    """For each of the map's channels, its level where nothing moves."""

    @property
    def own_code(self) -> list[str]:
        """The `module:callable` names among the parts."""
        return [name for name in (self.network, self.backbone, self.fusion) if name and ":" in name]

    def require_named(self, code: Collection[str], origin: object) -> None:
        """Importing a module runs it, so a file from someone else must not be able to choose one."""
        if unnamed := [name for name in dict.fromkeys(self.own_code) if name not in code]:
            options = " ".join(f"--code {name}" for name in unnamed)
            raise InputError(
                f"{origin}: these weights need {', '.join(unnamed)}, and a checkpoint never imports code by itself. "
                f"If you trust that code, add {options}, or code={unnamed} in Python."
            )
