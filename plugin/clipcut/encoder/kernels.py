"""The same arithmetic as open_clip's modules, through oneDNN's faster kernels for x86 CPUs."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

_QUICK_GELU_SLOPE = 1.702
_USUAL_ROWS = 1600  # only a hint for how to lay out the weights


def has_onednn(device: torch.device) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def fast_linears(device: torch.device) -> AbstractContextManager[object]:
    """torch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD processors."""
    return _OneDnnLinears() if has_onednn(device) else nullcontext()


class _OneDnnLinears(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear and len(args) == 3 and args[1].dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def fuse_blocks(visual: nn.Module, dtype: torch.dtype) -> None:
    """Replace the blocks of a plain float32 vision transformer. Any other tower stays as it is."""
    if type(visual) is not VisionTransformer or visual.pool_type != "tok" or visual.attn_pool is not None:
        return
    if visual.conv1.bias is None and visual.conv1.stride == visual.conv1.kernel_size:
        visual.conv1 = _Patches(visual.conv1, dtype)
    blocks = visual.transformer.resblocks
    for at, block in enumerate(blocks):
        plain = type(block) is ResidualAttentionBlock and isinstance(block.ls_1, nn.Identity)
        if plain and isinstance(block.mlp.gelu, QuickGELU | nn.GELU):
            blocks[at] = _FusedBlock(block, dtype, is_last=at == len(blocks) - 1)


class _PackedLinear:
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _USUAL_ROWS)
        self._bias = bias.to(dtype)

    def __call__(self, x: Tensor, activation: str = "none", algorithm: str = "") -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, activation, [], algorithm)


class _Patches(nn.Module):
    """A convolution whose windows do not overlap is one matrix product."""

    def __init__(self, convolution: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self._height, self._width = convolution.kernel_size
        self._project = _PackedLinear(convolution.weight.flatten(1), torch.zeros(convolution.out_channels), dtype)

    def forward(self, x: Tensor) -> Tensor:
        patches = x.unfold(2, self._height, self._height).unfold(3, self._width, self._width).permute(0, 2, 3, 1, 4, 5)
        return self._project(patches.flatten(3).contiguous()).permute(0, 3, 1, 2)


class _FusedBlock(nn.Module):
    def __init__(self, block: Any, dtype: torch.dtype, is_last: bool) -> None:
        super().__init__()
        attention, mlp = block.attn, block.mlp
        self.ln_1, self.ln_2 = block.ln_1, block.ln_2
        self._heads, self._is_last = attention.num_heads, is_last
        # x * sigmoid(s * x) is swish(s * x) / s, and both factors fold into the weights.
        quick = isinstance(mlp.gelu, QuickGELU)
        slope = _QUICK_GELU_SLOPE if quick else 1
        self._activation: tuple[str, str] = ("swish", "") if quick else ("gelu", mlp.gelu.approximate)
        self._project_in = _PackedLinear(attention.in_proj_weight, attention.in_proj_bias, dtype)
        self._project_out = _PackedLinear(attention.out_proj.weight, attention.out_proj.bias, dtype)
        self._widen = _PackedLinear(mlp.c_fc.weight * slope, mlp.c_fc.bias * slope, dtype)
        self._narrow = _PackedLinear(mlp.c_proj.weight / slope, mlp.c_proj.bias, dtype)

    def forward(self, x: Tensor, attn_mask: None = None) -> Tensor:
        query, key, value = self._project_in(self.ln_1(x)).unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if self._is_last:  # only the class token is read afterwards
            query, x = query[:, :, :1], x[:, :1]
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = self._project_out(attended).add_(x)
        return self._narrow(self._widen(self.ln_2(x), *self._activation)).add_(x)
