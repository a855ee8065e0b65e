"""Pictures to vectors."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from clipcut.encoder.networks import ImageNetwork
from clipcut.support.arrays import Bools, Floats, Pixels, unit
from clipcut.support.threads import cores, in_order


class ImageTower:
    """Safe to share between threads. A call with up to `batch_size` pictures takes one core."""

    def __init__(self, network: ImageNetwork) -> None:
        self._network = network
        self.description, self.preprocessing, self.hub_file = (
            network.description,
            network.preprocessing,
            network.hub_file,
        )
        self.grid, self.batch_size = network.grid, network.batch_size
        self._height, self._width = np.broadcast_to(self.preprocessing["size"], 2).tolist()

    def prepare(self, image: Image.Image) -> Pixels:
        """An RGB picture at the model's size, as open_clip makes it. Shape (height, width, 3)."""
        config, size = self.preprocessing, (self._width, self._height)
        method = Image.Resampling.BILINEAR if config["interpolation"] == "bilinear" else Image.Resampling.BICUBIC
        if config["resize_mode"] == "squash":
            return np.asarray(image.resize(size, method))
        scales = np.divide(size, image.size)
        if config["resize_mode"] == "longest":
            fitted = image.resize(np.round(scales.min() * np.array(image.size)).clip(1).astype(int).tolist(), method)
            canvas = Image.new("RGB", size, (config.get("fill_color", 0),) * 3)
            canvas.paste(fitted, ((self._width - fitted.width) // 2, (self._height - fitted.height) // 2))
            return np.asarray(canvas)
        # Only the part that the central crop keeps is resized, or a thin strip would be blown up to gigabytes.
        covering = np.floor(scales.max() * np.array(image.size) + (1e-6 if self._width == self._height else 0.5))
        corner = np.round((covering - size) / 2)
        left, top, right, bottom = np.ravel([corner, corner + size] / covering * image.size).tolist()
        return np.asarray(image.resize(size, method, (left, top, min(right, image.width), min(bottom, image.height))))

    def encode(self, prepared: Sequence[Pixels]) -> Floats:
        """Unit vectors, shape (len(prepared), dimension)."""
        return self.encode_windows(prepared, np.ones((1, self.grid**2), dtype=bool) if self.grid else None)[:, 0]

    def encode_windows(self, prepared: Sequence[Pixels], windows: Bools | None) -> Floats:
        """Unit vectors, shape (len(prepared), windows, dimension). `windows` is as for `ImageNetwork.run`."""

        def run(start: int) -> Floats:
            return self._network.run(np.stack(prepared[start : start + self.batch_size]), windows)

        starts = range(0, len(prepared), self.batch_size)
        return unit(np.concatenate(list(in_order(run, starts) if len(starts) > 1 < cores() else map(run, starts))))
