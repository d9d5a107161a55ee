"""How a model trains unless it is told otherwise. Each architecture's file has its own."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Defaults:
    encoder: str = "convnext_tiny.fb_in22k_ft_in1k"
    tune_encoder: bool = False
    widths: tuple[int, ...] = (128, 64, 32, 16)
    crop: int = 128
    view: int = 320
    batch: int = 24
    learning_rate: float = 3e-3

    def enlarged(self) -> "Defaults":
        """These defaults of a CPU, for a GPU."""
        return replace(
            self,
            encoder="resnet50.a1_in1k" if self.tune_encoder else "convnext_base.fb_in22k_ft_in1k",
            widths=(256, 128, 64, 32)[: len(self.widths)],
            crop=2 * self.crop,
            view=2 * self.view,
            batch=16,
            learning_rate=1e-3,
        )


# For a model that decides from deep, coarse features. Frozen, those tell our flames from real ones,
# so it tunes a small encoder, and takes a closer view.
COARSE = Defaults("mobilenetv3_large_100.ra_in1k", tune_encoder=True, view=512)
