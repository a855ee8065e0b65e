"""Pictures to vectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from open_clip.transform import PreprocessCfg, image_transform_v2

from clipcut.arrays import Floats, unit
from clipcut.encoder.loading import best_device, load_tower
from clipcut.encoder.names import ModelName

if TYPE_CHECKING:
    from PIL.Image import Image


def image_precision(device: torch.device) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16
    # Without these instructions torch emulates bfloat16, more slowly than it runs float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def describe_device() -> str:
    device = best_device()
    return f"{device.type}, images in {str(image_precision(device)).removeprefix('torch.')}, prompts in float32"


class ImageTower:
    def __init__(self, name: ModelName) -> None:
        self._device = best_device()
        self._dtype = image_precision(self._device)
        self._model = load_tower(name, "image").to(self._device, self._dtype)
        self.preprocessing: dict[str, Any] = self._model.visual.preprocess_cfg
        self._transform = image_transform_v2(PreprocessCfg(**self.preprocessing), is_train=False)

    def prepare(self, image: "Image") -> torch.Tensor:
        return self._transform(image)

    @torch.inference_mode()
    def encode(self, prepared: Sequence[torch.Tensor]) -> Floats:
        """Unit vectors, shape (len(prepared), dimension)."""
        batch = torch.stack(list(prepared)).to(self._device, self._dtype)
        return unit(self._model.encode_image(batch).float().cpu().numpy())
