"""Labelled synthetic fire for training fire detectors.

Every command is a function here, with that command's options as its keywords. The heavy packages
are imported only when something needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from synth_backend import __version__ as __version__
from synth_backend.errors import InputError

from .datasets import export, inspect, paste
from .flames import import_footage, render
from .models import demo, evaluate, train
from .realism import heatmap, pairs, refine, train_placer, train_refiner

__all__ = [
    "AddFire",
    "FireDataset",
    "InputError",
    "Predictor",
    "Sample",
    "build_addon",
    "demo",
    "evaluate",
    "export",
    "heatmap",
    "import_footage",
    "inspect",
    "pairs",
    "paste",
    "predict",
    "refine",
    "render",
    "train",
    "train_placer",
    "train_refiner",
]

# A type checker that saw `__getattr__` would accept any misspelt name.
if TYPE_CHECKING:
    from blender_addon.build import build_addon
    from segmentation.predict import predict
    from segmentation.predictor import Predictor
    from synth_backend.datasets.sample import Sample

    from .add_fire import AddFire
    from .fire_dataset import FireDataset
else:
    _HOMES = {
        "AddFire": "flamesynth.add_fire",
        "FireDataset": "flamesynth.fire_dataset",
        "Predictor": "segmentation.predictor",
        "Sample": "synth_backend.datasets.sample",
        "build_addon": "blender_addon.build",
        "predict": "segmentation.predict",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
