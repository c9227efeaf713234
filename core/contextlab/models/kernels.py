"""Matrix products with frozen weights, sent to oneDNN on x86 CPUs.

torch gives float32 products to MKL, which runs at half speed on AMD processors. oneDNN ships in
the same wheel, reads the weights where they lie, and is fast on both vendors' chips.
"""

import os
import platform
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# Packed passes have ever new shapes. Kernels kept for 1,024 of them, the default, cost hundreds of
# megabytes and save no time. Both caches read their size when first used.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "128")

ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
# Without these instructions bfloat16 is emulated, and many times slower than float32.
NATIVE_BFLOAT16 = (
    ONEDNN
    and torch.cpu._is_avx512_bf16_supported()
    and torch.ops.mkldnn._is_mkldnn_bf16_supported()
)


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _onednn(gradients[0].contiguous(), ctx.weight.T, None), None, None


class Product:
    """x [..., d_in] -> [..., d_out], for a frozen weight [d_out, d_in]."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.bias = weight.detach(), bias
        self._onednn = ONEDNN and weight.is_cpu and weight.dtype == torch.float32
        self._halved: Tensor | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if not self._onednn or x.numel() == 0:
            return nn.functional.linear(x, self.weight, self.bias)
        weight = self.weight
        if torch.is_autocast_enabled("cpu"):
            if self._halved is None:
                self._halved = self.weight.bfloat16()
            weight = self._halved
        x = x.to(weight.dtype)
        if not x.requires_grad:
            return _onednn(x, weight, self.bias)
        product: Tensor = _FrozenProduct.apply(x, weight, self.bias)  # type: ignore[no-untyped-call]
        return product


def accelerate(model: nn.Module) -> None:
    """Route every dense layer of a frozen model through `Product`."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.forward = Product(module.weight, module.bias)  # type: ignore[method-assign,assignment]
        elif type(module) is Conv1D:
            module.forward = Product(module.weight.T, module.bias)  # type: ignore[method-assign]


def rough(device: torch.device) -> AbstractContextManager[Any]:
    """Trade precision for speed where the CPU can. For estimates only, never reported figures."""
    return torch.autocast("cpu", torch.bfloat16, enabled=NATIVE_BFLOAT16 and device.type == "cpu")
