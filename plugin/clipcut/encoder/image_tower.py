"""Pictures to vectors."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from open_clip.transform import PreprocessCfg, image_transform_v2
from PIL import Image
from threadpoolctl import ThreadpoolController

from clipcut.encoder.devices import device_for, using
from clipcut.encoder.kernels import fast_linears, fuse_blocks, has_onednn
from clipcut.encoder.loading import load_tower
from clipcut.encoder.names import ModelName
from clipcut.support.arrays import Floats, Pixels, unit
from clipcut.support.placement import Placement

_Batch = TypeVar("_Batch")


def image_precision(device: torch.device) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16
    # Without these instructions torch emulates bfloat16, more slowly than it runs float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def describe_device(placement: Placement) -> str:
    device = device_for(placement)
    return f"{device}, images in {str(image_precision(device)).removeprefix('torch.')}, prompts in float32"


class ImageTower:
    """Safe to share between threads."""

    def __init__(self, name: ModelName, placement: Placement) -> None:
        device = self.device = device_for(placement)
        self._dtype = image_precision(device)
        model, self.hub_file = load_tower(name, "image")
        if has_onednn(device):
            fuse_blocks(model.visual, self._dtype)
        self.batch_size = 32 if device.type == "cpu" else 64
        self._one_batch_at_a_time = nullcontext() if device.type == "cpu" else threading.Lock()

        self.preprocessing: dict[str, Any] = model.visual.preprocess_cfg
        self._config = config = PreprocessCfg(**self.preprocessing)
        self._height, self._width = np.broadcast_to(config.size, 2).tolist()
        self._open_clips_geometry = image_transform_v2(config, is_train=False).transforms[:-2]  # up to ToTensor
        with using(device):
            self._model = model.to(device, self._dtype)
            self._mean, self._deviation = (
                255 * torch.tensor(v, device=device)[:, None, None] for v in (config.mean, config.std)
            )

    def prepare(self, image: Image.Image) -> Pixels:
        """An RGB picture at the model's size, shape (height, width, 3)."""
        if self._config.resize_mode != "shortest" or self._height != self._width:
            for step in self._open_clips_geometry:
                image = step(image)
            return np.asarray(image)
        # open_clip's resize and centre crop through torch, whose 8-bit kernel is three times as fast as Pillow's.
        side, shortest = self._width, min(image.size)
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]
        pixels = _centre(pixels, 4 * shortest)  # or a thin strip would be blown up to gigabytes
        resized = [int(side * length / shortest) for length in pixels.shape[2:]]
        method = "bilinear" if self._config.interpolation == "bilinear" else "bicubic"
        pixels = torch.nn.functional.interpolate(pixels, resized, mode=method, antialias=True)
        return _centre(pixels, side)[0].permute(1, 2, 0).numpy()

    @property
    def attention_pool(self) -> Any:
        """The module that turns `patches` into the picture's vector. None unless that is all that the model does."""
        visual = self._model.visual
        trunk: Any = getattr(visual, "trunk", None)
        pool: Any = getattr(trunk, "attn_pool", None)
        if type(pool).__name__ != "AttentionPoolLatent" or trunk.num_prefix_tokens or pool.pos_embed is not None:
            return None
        has_more_layers = any(True for part in (trunk.fc_norm, trunk.head, visual.head) for _ in part.parameters())
        return None if has_more_layers else pool

    def encode(self, prepared: Sequence[Pixels]) -> Floats:
        """Unit vectors, shape (len(prepared), dimension)."""
        with using(self.device):
            return unit(self._run(self._model.encode_image, prepared).float().cpu().numpy())

    def patches(self, prepared: Sequence[Pixels]) -> torch.Tensor:
        """Shape (len(prepared), patches, width), row by row. Needs an `attention_pool`, and `using(self.device)`."""
        return self._run(self._model.visual.trunk.forward_features, prepared)

    @torch.inference_mode()
    def _run(self, network: Callable[[torch.Tensor], torch.Tensor], prepared: Sequence[Pixels]) -> torch.Tensor:
        batch = torch.from_numpy(np.stack(prepared))
        if self.device.type == "cuda":
            batch = batch.pin_memory()
        with self._one_batch_at_a_time, fast_linears(self.device):
            batch = batch.to(self.device, non_blocking=self.device.type == "cuda").permute(0, 3, 1, 2)
            return network(batch.contiguous().float().sub_(self._mean).div_(self._deviation).to(self._dtype))

    @staticmethod
    def on_one_core(work: Callable[[_Batch], _Batch]) -> Callable[[_Batch], _Batch]:
        """For callers that run a batch on each core: that beats splitting each batch among the cores.

        OpenMP's limit is the calling thread's own, while `torch.set_num_threads` would be the whole process's.
        """
        openmp = ThreadpoolController().select(user_api="openmp")

        def limited(batch: _Batch) -> _Batch:
            torch.get_num_threads()  # a thread's first call sets its limit to torch's, which would undo ours
            with openmp.limit(limits=1):
                return work(batch)

        return limited


def _centre(pixels: torch.Tensor, side: int) -> torch.Tensor:
    top, left = (max(0, round((length - side) / 2)) for length in pixels.shape[2:])
    return pixels[..., top : top + side, left : left + side]
