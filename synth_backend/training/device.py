"""Choosing the device, and the precision that is fastest on it."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from ..errors import InputError, named
from .ranks import local_rank, ranks

log = logging.getLogger(__name__)

_OTHER_BUILD = "install a build for your card from pytorch.org/get-started"


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a CUDA or MPS device that this torch can use, or else the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name) if name else _best(accelerator)
    except RuntimeError:
        raise InputError(
            f"unknown {named('device')} {name!r}; try cpu, cuda, cuda:1 or mps."
        ) from None
    if device.type == "cpu":
        return device
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", local_rank())
    if not (
        accelerator
        and accelerator.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    ):
        other = "start fewer ranks" if local_rank() else "leave it out"
        raise InputError(
            f"{named('device', str(device))} is not available here; {other}, or use cpu."
        )
    if device.type == "cuda":
        if not _has_kernels(device.index):
            raise InputError(
                f"torch {torch.__version__} has no kernels for the card {device}; {_OTHER_BUILD}, "
                f"or use {named('device', 'cpu')}."
            )
        torch.cuda.set_device(device)
    return device


def _best(accelerator: torch.device | None) -> torch.device:
    if accelerator and (accelerator.type != "cuda" or ranks() > 1):  # a rank has its own card
        return accelerator
    cards = range(torch.accelerator.device_count() if accelerator else 0)
    for index in filter(_has_kernels, cards):
        return torch.device("cuda", index)
    # PyPI's torch for Windows is built without CUDA.
    if cards or (torch.version.cuda is None and shutil.which("nvidia-smi")):
        _warn_of_idle_card()
    return torch.device("cpu")


def _has_kernels(card: int) -> bool:
    """Machine code (sm) runs within its major version, and PTX (compute) on any later card."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # as on ROCm
        return True
    capability = torch.cuda.get_device_capability(card)
    return any(
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in built
    )


@cache
def _warn_of_idle_card() -> None:
    log.warning(
        "Using the CPU: torch %s cannot run on this GPU. To use it, %s.",
        torch.__version__,
        _OTHER_BUILD,
    )


def inference_threads(device: torch.device, most: int) -> int:
    """How many threads, up to `most`, may use the device at once.

    MPS has one command buffer, and Metal ends a process in which two threads write to it.
    """
    return 1 if device.type == "mps" else most


def reduced_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes natively, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


def autocast(device: torch.device) -> torch.autocast:
    """Mixed precision where it pays."""
    dtype = reduced_precision(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)


def for_inference(model: torch.nn.Module, device: torch.device) -> None:
    """Store the weights that `autocast` would otherwise convert again in every pass."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d | torch.nn.Linear):
            layer.to(reduced_precision(device) or torch.float32)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For work that is spread over threads already: torch then starts none of its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
