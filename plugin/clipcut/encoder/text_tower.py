"""Text to vectors, in float32."""

import threading
from collections.abc import Sequence

import open_clip
import torch

from clipcut.encoder.devices import device_for, using
from clipcut.encoder.kernels import fast_linears
from clipcut.encoder.loading import load_tokenizer, load_tower
from clipcut.encoder.names import ModelName
from clipcut.errors import InputError
from clipcut.support.arrays import Floats, unit
from clipcut.support.placement import Placement

_TEXTS_A_SEQUENCE = 16


class TextTower:
    def __init__(self, name: ModelName, placement: Placement) -> None:
        self.lock = threading.RLock()
        """To be held by any caller, since Hugging Face tokenizers keep state between calls."""
        self._name, self._device = name, device_for(placement)
        model, _ = load_tower(name, "text")
        with using(self._device):
            self._model = model.to(self._device)
        self._tokenizer = load_tokenizer(name)
        self.is_causal = (
            type(self._model) is open_clip.CLIP
            and isinstance(self._tokenizer, open_clip.SimpleTokenizer)
            and self._model.attn_mask is not None
            and self._model.text_pool_type == "argmax"
            and isinstance(self._model.text_projection, torch.Tensor)
        )
        self.batch_size = 256 if self.is_causal else 16

    def fits(self, text: str) -> bool:
        return len(self._tokens(text)) <= self._tokenizer.context_length

    def check_length(self, prompt: str) -> None:
        if not self.fits(prompt):
            raise InputError(
                f"The prompt is too long: it has {len(self._tokens(prompt))} tokens, and {self._name} reads "
                f"{self._tokenizer.context_length}. Shorten it."
            )

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, shape (len(texts), dimension)."""
        with using(self._device), fast_linears(self._device):
            if self.is_causal:
                return unit(self._encode_packed([self._tokens(text) for text in texts]).cpu().numpy())
            return unit(self._model.encode_text(self._tokenizer(list(texts)).to(self._device)).cpu().numpy())

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=True)

    def _encode_packed(self, rows: list[list[int]]) -> torch.Tensor:
        """`encode_text` without the padding after the longest row, and with the rows' common start read once.

        A causal tower never looks ahead, so neither change alters the result.
        """
        ends = [row.index(max(row)) for row in rows]  # where open_clip pools
        length, packed = max(map(len, rows)), min(len(rows), _TEXTS_A_SEQUENCE)
        shared = next((at for at in range(min(ends)) if len({row[at] for row in rows}) > 1), min(ends))
        padded = [row + [0] * (length - len(row)) for row in rows + rows[:1] * (-len(rows) % packed)]
        tokens = torch.tensor(padded).view(-1, packed, length)
        sequences = torch.cat([tokens[:, 0, :shared], tokens[:, :, shared:].flatten(1)], dim=1)
        position = torch.cat([torch.arange(shared), torch.arange(shared, length).repeat(packed)])
        owner = torch.cat([torch.full((shared,), -1), torch.arange(packed).repeat_interleave(length - shared)])
        visible = (position <= position[:, None]) & ((owner == owner[:, None]) | (owner == -1))
        mask = torch.zeros(visible.shape).masked_fill_(~visible, -torch.inf)

        model, device = self._model, self._device
        states = model.token_embedding(sequences.to(device)) + model.positional_embedding[position]
        states = model.transformer(states, attn_mask=mask.to(device))
        by_row = states[:, shared:].reshape(len(padded), length - shared, -1)
        return model.ln_final(by_row[range(len(rows)), [end - shared for end in ends]]) @ model.text_projection
