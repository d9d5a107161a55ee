"""Tensors with a versioned JSON description, in one safetensors file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..errors import InputError, named
from ..storage.files import parse_versioned, write_bytes

WEIGHTS_FILE = "weights.safetensors"
_FORMAT, _VERSION = "flamesynth-weights", 1


def weights_path(run: Path, command: str) -> Path:
    """The weights of a run folder that `command` wrote, or `run` itself if it is a file."""
    path = run if run.is_file() else run / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(
            f"{run} has no {WEIGHTS_FILE}; "
            f"give the {named('out')} folder of `flamesynth {command}`."
        )
    return path


def write_tensors(
    path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]
) -> None:
    description = json.dumps({"format": _FORMAT, "version": _VERSION, **about})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(plain, {"flamesynth": description}))


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors, and what `write_tensors` was told about them."""
    try:
        with safe_open(path, "pt") as file:
            description = (file.metadata() or {}).get("flamesynth", "")
            about = parse_versioned(description, path, _FORMAT, _VERSION)
            # Copies: a tensor of the file's own keeps it mapped, and Windows cannot replace it.
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, about
    except SafetensorError:
        raise InputError(f"{path} is damaged or is not a safetensors file.") from None
