"""How each model trains unless told otherwise, on a CPU and on a GPU."""

from dataclasses import dataclass, replace

from synth_backend.errors import require_choice

from .model import MODELS


@dataclass(frozen=True)
class Defaults:
    encoder: str = "convnext_tiny.fb_in22k_ft_in1k"
    tune_encoder: bool = False
    widths: tuple[int, ...] = (128, 64, 32, 16)
    crop: int = 128
    view: int = 320
    batch: int = 24
    learning_rate: float = 3e-3


# FCN and DeepLabv3 decide from deep, coarse features. Frozen, those tell our flames from real ones,
# so these two tune a small encoder, and take a closer view.
_COARSE = Defaults("mobilenetv3_large_100.ra_in1k", tune_encoder=True, view=512)
_CPU = {
    "unet": Defaults(),
    "fcn": replace(_COARSE, widths=(128,)),
    "deeplabv3": replace(_COARSE, widths=(64,), batch=16),
    # A detector must see whole fires in training, so its crop is nearer to its view.
    "maskrcnn": Defaults(widths=(48,), crop=192, batch=8, learning_rate=2e-3),
}


def defaults_for(model: str, device_type: str) -> Defaults:
    require_choice("model", model, MODELS)
    small = _CPU[model]
    if device_type == "cpu":
        return small
    return replace(
        small,
        encoder="resnet50.a1_in1k" if small.tune_encoder else "convnext_base.fb_in22k_ft_in1k",
        widths=(256, 128, 64, 32)[: len(small.widths)],
        crop=2 * small.crop,
        view=2 * small.view,
        batch=16,
        learning_rate=1e-3,
    )
