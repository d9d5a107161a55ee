"""Choosing the device, and the precision that is fastest on it."""

import ctypes
import platform

import torch

from ..errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA or MPS if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name) if name else accelerator or torch.device("cpu")
    except RuntimeError:
        raise InputError(f"unknown --device {name!r}; try cpu, cuda, cuda:1 or mps.") from None
    if device.type == "cpu":
        _keep_freed_memory()
    elif not (
        accelerator
        and accelerator.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise InputError(f"--device {name} is not available here; leave it out, or use cpu.")
    return device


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


def _keep_freed_memory() -> None:
    """Stop glibc returning each step's tensors to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
