"""Runs a tower in torch."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from clipcut.encoder.devices import device_for, using
from clipcut.encoder.names import ModelName
from clipcut.encoder.original.loading import load_tokenizer, load_tower
from clipcut.encoder.original.modules import ImageModule, TextModule
from clipcut.support.arrays import Bools, Floats, Pixels
from clipcut.support.placement import Placement


class TorchImages:
    def __init__(self, name: ModelName, placement: Placement) -> None:
        device = self._device = device_for(placement)
        model, self.hub_file = load_tower(name, "image")
        with using(device):
            self._module = ImageModule(model if device.type == "cpu" else model.half()).to(device)
        self.description = f"{device}, in {'float32' if device.type == 'cpu' else 'float16'}, by torch"
        self.preprocessing, self.grid = self._module.preprocessing, self._module.grid
        self.batch_size = 8 if device.type == "cpu" else 64
        self._one_batch_at_a_time, self._openmp = threading.Lock(), ThreadpoolController().select(user_api="openmp")

    @torch.inference_mode()
    def run(self, pixels: Pixels, windows: Bools | None) -> Floats:
        device, batch = self._device, torch.from_numpy(pixels)
        with using(device):
            batch = batch.pin_memory() if device.type == "cuda" else batch
            with self._share_of_the_device():
                batch = batch.to(device, non_blocking=device.type == "cuda")
                vectors = self._module(batch, None if windows is None else torch.from_numpy(windows).to(device))
            return vectors.float().cpu().numpy()

    def _share_of_the_device(self) -> AbstractContextManager[Any]:
        """OpenMP's limit is the calling thread's own, while `torch.set_num_threads` would be the whole process's."""
        if self._device.type != "cpu":
            return self._one_batch_at_a_time
        torch.get_num_threads()  # a thread's first call sets its limit to torch's, which would undo ours
        return self._openmp.limit(limits=1)


class TorchTexts:
    def __init__(self, name: ModelName, placement: Placement) -> None:
        self._device = device_for(placement)
        model, _ = load_tower(name, "text")
        with using(self._device):
            self._module = TextModule(model).to(self._device)
        self._tokenizer = load_tokenizer(name)
        self.description, self.context_length = f"{self._device}, in float32, by torch", self._tokenizer.context_length

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=True))

    @torch.inference_mode()
    def run(self, texts: Sequence[str]) -> Floats:
        tokens = self._tokenizer(list(texts))
        if self._module.is_causal:
            tokens = tokens[:, : int(tokens.argmax(dim=1).max()) + 1]
        with using(self._device):
            return self._module(tokens.to(self._device)).cpu().numpy()
