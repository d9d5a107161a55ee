"""A run's model and settings: the user's, or else the starting run's, or else the device's."""

from dataclasses import asdict, dataclass, replace

import torch

from synth_backend.defaults import MODEL
from synth_backend.errors import InputError, named, require_range

from .networks import network_class
from .networks.defaults import Defaults
from .networks.interface import Architecture, Network

_FINE_TUNING_RATE = 0.3  # of the model's usual learning rate
_LEAST_SIDE = 64  # pixels, of a crop and of a view


@dataclass(frozen=True)
class Choices:
    """What the user has asked for. None leaves it open."""

    model: str | None
    encoder: str | None
    tune_encoder: bool | None
    crop: int | None
    view: int | None
    batch: int | None
    learning_rate: float | None

    def completed(
        self, start: Architecture | None, device: torch.device
    ) -> tuple[type[Network], Defaults]:
        """The model and all its settings. `start` is that of a run to fine-tune."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        model = given.pop("model", None) or (start.model if start else MODEL)
        if start and (model, given.get("encoder", start.encoder)) != (start.model, start.encoder):
            raise InputError(
                f"{named('init')} is a {start.model} on {start.encoder}; "
                f"leave out {named('model')} and {named('encoder')}."
            )
        network = network_class(model)
        setup = network.cpu_defaults if device.type == "cpu" else network.gpu_defaults
        if start:
            setup = replace(
                setup,
                view=start.view,
                crop=max(setup.crop * start.view // setup.view, _LEAST_SIDE),
                learning_rate=setup.learning_rate * _FINE_TUNING_RATE,
            )
        setup = replace(setup, **given)
        require_range(named("crop"), setup.crop, _LEAST_SIDE, 2048)
        require_range(named("view"), setup.view, _LEAST_SIDE, 4096)
        return network, setup
