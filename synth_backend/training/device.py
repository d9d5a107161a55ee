"""Choosing the device, and the precision that is fastest on it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import InputError
from ..parallel import keep_freed_memory
from .ranks import local_rank


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA or MPS if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name) if name else accelerator or torch.device("cpu")
    except RuntimeError:
        raise InputError(f"unknown --device {name!r}; try cpu, cuda, cuda:1 or mps.") from None
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", local_rank())
    if device.type == "cpu":
        keep_freed_memory()
    elif not (
        accelerator
        and accelerator.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise InputError(f"--device {name} is not available here; leave it out, or use cpu.")
    elif device.type == "cuda":
        torch.cuda.set_device(device)
    return device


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
