"""Makes a backbone of a timm model, whose own first convolution is the stem for the frame."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from yolomg.core.errors import InputError, require_extra, suggestion
from yolomg.model.card import SIDE_MULTIPLE

TRIAL_SIZE = (2 * SIDE_MULTIPLE, 3 * SIDE_MULTIPLE)
SUITABLE = "Choose one that takes any size and halves it from level to level, such as a ResNet or a ConvNeXt."


def timm_model(name: str, pretrained: bool = False) -> Any:
    """Returns the timm model that gives feature maps. Only `pretrained` downloads anything."""
    require_extra("timm", "timm")
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise InputError(f"timm cannot be imported ({error}). Install the torchvision that fits your torch.") from None
    if name not in (known := timm.list_models(pretrained=True, include_tags="." in name)):
        raise InputError(f"timm has no pretrained model '{name}'. {suggestion(name, known)}")
    try:
        return timm.create_model(name, pretrained=pretrained, features_only=True)
    except Exception as error:  # Neither timm nor the hub's client keeps to a few kinds.
        if pretrained:
            raise InputError(f"The weights of timm:{name} could not be downloaded: {error}") from None
        raise InputError(f"backbone=timm:{name} gives no feature maps ({error}). {SUITABLE}") from None


class Stem(nn.Module):
    """Normalises a frame as the model's training did, and applies the model's first convolution."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, conv: nn.Conv2d, settings: dict[str, Any]) -> None:
        super().__init__()
        self.conv = conv
        self.register_buffer("mean", 255 * torch.tensor(settings["mean"]).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(settings["std"]).view(3, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        """Takes frames as `TwoStreamNetwork` scales them, which is level / 64 - 2, and returns the stem's features."""
        return self.conv((64 * (rgb + 2) - self.mean) / self.deviation)

    def silent_twin(self, channels: int) -> nn.Conv2d:
        """Returns a convolution of the same geometry for other inputs, which gives 0 until it has learnt."""
        twin = deepcopy(self.conv)
        twin.in_channels, twin.bias = channels, None
        twin.weight = nn.Parameter(torch.zeros(twin.out_channels, channels, *twin.kernel_size))
        return twin


class TimmBackbone(nn.Module):
    """Continues from the output of `stem`, and returns the model's levels from the stride `finest` up to 32."""

    def __init__(self, name: str, finest: int, pretrained: bool = False) -> None:
        super().__init__()
        self.name, self.model = name, timm_model(name, pretrained)
        levels = self.model.feature_info
        self.kept = [i for i, stride in enumerate(levels.reduction()) if finest <= stride <= SIDE_MULTIPLE]
        self.channels, self.strides = ([some[i] for i in self.kept] for some in (levels.channels(), levels.reduction()))
        try:
            place, conv = next((place, one) for place, one in self.model.named_modules() if isinstance(one, nn.Conv2d))
            self.model.set_submodule(place, nn.Identity())
            self.stem = Stem(conv, self.model.pretrained_cfg)
            with torch.no_grad():
                shapes = [level.shape[1:] for level in self.eval()(self.stem(torch.zeros(1, 3, *TRIAL_SIZE)))]
        except Exception:  # Each family refuses an input in its own way.
            shapes = []
        height, width = TRIAL_SIZE
        strides = [min(self.strides, default=1) << level for level in range(len(self.kept))]
        if len(shapes) < 2 or shapes != [
            (n, height / s, width / s) for n, s in zip(self.channels, strides, strict=True)
        ]:
            raise InputError(f"backbone=timm:{name} is not suitable. {SUITABLE}")
        self.train()

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = self.model(x)
        return [levels[i] for i in self.kept]

    def load_pretrained(self) -> None:
        """Loads the published weights, which timm downloads once and then keeps."""
        self.load_state_dict(TimmBackbone(self.name, self.strides[0], pretrained=True).state_dict())


class Sum(nn.Module):
    """Joins the two streams by adding them."""

    def forward(self, rgb: Tensor, motion: Tensor) -> Tensor:
        return rgb + motion
