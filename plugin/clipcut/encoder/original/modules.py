"""open_clip's towers as torch modules whose inputs and outputs are those of `networks.py`."""

from typing import Any

import open_clip
import torch
from torch import Tensor, nn


class ImageModule(nn.Module):
    """Takes 8-bit pixels, and normalises them itself."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.preprocessing = model, dict(model.visual.preprocess_cfg)
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(self.preprocessing[key])[:, None, None])
        self.grid: int | None = model.visual.trunk.patch_embed.grid_size[0] if _only_pools(model.visual) else None

    def normalised(self, pixels: Tensor) -> Tensor:
        batch = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        return batch.to(next(self.model.visual.parameters()).dtype)

    def forward(self, pixels: Tensor, windows: Tensor | None = None) -> Tensor:
        if windows is None:
            return self.model.encode_image(self.normalised(pixels))[:, None]
        trunk = self.model.visual.trunk
        return _pooled(trunk.attn_pool, trunk.forward_features(self.normalised(pixels)), windows)


def _only_pools(visual: Any) -> bool:
    """Whether the picture's vector is its patches pooled by attention, and no more."""
    trunk: Any = getattr(visual, "trunk", None)
    pool: Any = getattr(trunk, "attn_pool", None)
    if type(pool).__name__ != "AttentionPoolLatent" or trunk.num_prefix_tokens or pool.pos_embed is not None:
        return False
    has_more_layers = any(True for part in (trunk.fc_norm, trunk.head, visual.head) for _ in part.parameters())
    return not has_more_layers and len(set(trunk.patch_embed.grid_size or (0, 1))) == 1


def _pooled(pool: Any, patches: Tensor, windows: Tensor) -> Tensor:
    """timm's AttentionPoolLatent, with its one query repeated for each window."""
    keys, values = pool.kv(patches).unflatten(-1, (2, pool.num_heads, pool.head_dim)).permute(2, 0, 3, 1, 4)
    query = pool.q_norm(pool.q(pool.latent).reshape(1, pool.num_heads, 1, pool.head_dim))
    scores = query @ pool.k_norm(keys).transpose(-1, -2) * pool.scale
    attended = torch.where(windows, scores, -1e4).softmax(dim=-1) @ values
    pooled = pool.proj(attended.transpose(1, 2).flatten(2))
    return pooled + pool.mlp(pool.norm(pooled))


class TextModule(nn.Module):
    """Takes tokens. If it `is_causal`, it never looks ahead, so they need no padding beyond the longest text."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.is_causal = (
            type(model) is open_clip.CLIP
            and model.attn_mask is not None
            and model.text_pool_type == "argmax"
            and isinstance(model.text_projection, Tensor)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        if not self.is_causal:
            return self.model.encode_text(tokens)
        model, length = self.model, tokens.shape[1]
        states = model.token_embedding(tokens) + model.positional_embedding[:length]
        states = model.ln_final(model.transformer(states, attn_mask=model.attn_mask[:length, :length]))
        ends = tokens.argmax(dim=1)[:, None, None].expand(-1, 1, states.shape[2])
        return states.gather(1, ends)[:, 0] @ model.text_projection
