"""Labelled synthetic fire for training fire detectors. Each name is imported when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from synth_backend import __version__ as __version__

if TYPE_CHECKING:
    from segmentation.predictor import Predictor as Predictor
    from synth_backend.datasets.sample import Sample as Sample
    from synth_backend.errors import InputError as InputError

    from .add_fire import AddFire as AddFire
    from .fire_dataset import FireDataset as FireDataset

_HOMES = {
    "AddFire": "flamesynth.add_fire",
    "FireDataset": "flamesynth.fire_dataset",
    "InputError": "synth_backend.errors",
    "Predictor": "segmentation.predictor",
    "Sample": "synth_backend.datasets.sample",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
