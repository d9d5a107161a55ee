"""A faster CPU backward pass for depthwise convolutions.

torch has no tuned kernel for most of them, and they then take over half of a training step.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..kernels import kernel, prange, threaded_kernel


def speed_up_depthwise(model: nn.Module) -> None:
    """Give the model's depthwise convolutions the fast backward pass. Their weights are kept."""
    for layer in model.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels > 1
            and layer.dilation[0] == layer.dilation[1]
            and layer.padding_mode == "zeros"
            and not isinstance(layer.padding, str)
        ):
            layer.__class__ = _DepthwiseConv2d


class _DepthwiseConv2d(nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        result: torch.Tensor = _Depthwise.apply(
            input, self.weight, self.bias, self.stride, self.padding, self.dilation[0]
        )
        return result


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: Any,
        stride: Any,
        padding: Any,
        dilation: int,
    ) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry, ctx.biased = (*stride, *padding, dilation), bias is not None
        return nn.functional.conv2d(x, weight, bias, stride, padding, dilation, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        taps = weight.detach()[:, 0].permute(1, 2, 0).contiguous()
        x_gradient, taps_gradients = torch.empty_like(_pixels(x)), torch.zeros(len(x), *taps.shape)
        bias_gradients = torch.zeros(len(x), len(weight))
        arrays = (
            _pixels(x),
            _pixels(gradients[0]),
            taps,
            x_gradient,
            taps_gradients,
            bias_gradients,
        )
        arguments: list[Any] = [*map(_bits, arrays), *ctx.geometry]
        _backward(*arguments)
        weight_gradient = taps_gradients.sum(0).permute(2, 0, 1)[:, None]
        bias_gradient = bias_gradients.sum(0) if ctx.biased else None
        return x_gradient.permute(0, 3, 1, 2), weight_gradient, bias_gradient, None, None, None


def _pixels(features: torch.Tensor) -> torch.Tensor:
    """(B, H, W, C), which costs nothing for channels-last features."""
    return features.detach().permute(0, 2, 3, 1).contiguous()


def _bits(tensor: torch.Tensor) -> np.ndarray:
    """NumPy has no bfloat16; its bits are the upper half of a float32's."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@kernel
def _widened(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(-1)
    if values.itemsize == 4:
        return flat.view(np.float32)
    wide = np.empty(len(flat), np.uint32)
    for i in range(len(flat)):
        wide[i] = np.uint32(flat[i]) << 16
    return wide.view(np.float32)


@kernel
def _store(values: np.ndarray, out: np.ndarray) -> None:
    flat, bits = out.reshape(-1), values.reshape(-1).view(np.uint32)
    if out.itemsize == 4:
        flat.view(np.uint32)[:] = bits
    else:
        for i in range(len(flat)):
            flat[i] = (bits[i] + 0x8000) >> 16


@threaded_kernel
def _backward(
    x: np.ndarray,
    gradient: np.ndarray,
    taps: np.ndarray,
    x_gradient: np.ndarray,
    taps_gradients: np.ndarray,
    bias_gradients: np.ndarray,
    row_stride: int,
    column_stride: int,
    top: int,
    left: int,
    dilation: int,
) -> None:
    for b in prange(len(x)):
        sums = (taps_gradients[b], bias_gradients[b])
        geometry = (row_stride, column_stride, top, left, dilation)
        _backward_one(x[b], gradient[b], taps, x_gradient[b], *sums, *geometry)


@kernel
def _backward_one(
    x: np.ndarray,
    gradient: np.ndarray,
    taps: np.ndarray,
    x_gradient: np.ndarray,
    taps_gradient: np.ndarray,
    bias_gradient: np.ndarray,
    row_stride: int,
    column_stride: int,
    top: int,
    left: int,
    dilation: int,
) -> None:
    height, width, channels = x.shape
    seen, passed = _widened(x).reshape(x.shape), _widened(gradient).reshape(gradient.shape)
    total = np.zeros(x.shape, np.float32)
    for j in range(passed.shape[0]):
        for i in range(passed.shape[1]):
            y0, x0 = j * row_stride - top, i * column_stride - left
            for c in range(channels):
                bias_gradient[c] += passed[j, i, c]
            for v in range(taps.shape[0]):
                for u in range(taps.shape[1]):
                    y, x1 = y0 + v * dilation, x0 + u * dilation
                    if not (0 <= y < height and 0 <= x1 < width):
                        continue
                    row, column, a, b = np.uint64(y), np.uint64(x1), np.uint64(v), np.uint64(u)
                    for c in range(channels):
                        total[row, column, c] += passed[j, i, c] * taps[a, b, c]
                        taps_gradient[a, b, c] += passed[j, i, c] * seen[row, column, c]
    _store(total, x_gradient)
