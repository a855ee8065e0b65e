"""Linear filters, in the two forms that are fastest here."""

import numpy as np
from scipy import fft

from clipcut.support.arrays import Floats

_BLOCK = 16  # outputs for each matrix product; small enough that BLAS starts no threads


def gaussian(size: int, deviation: float) -> Floats:
    window = np.exp(-0.5 * ((np.arange(size) - size // 2) / deviation) ** 2)
    return window / window.sum()


def smooth(maps: Floats, window: Floats, step: int = 1) -> Floats:
    """`window` along both last axes, without padding, at every `step`th place.

    Products with a band matrix do twice the arithmetic of a plain filter, in a fifth of the time.
    """
    size = len(window)
    band = np.zeros((_BLOCK, (_BLOCK - 1) * step + size))
    for row in range(_BLOCK):
        band[row, row * step : row * step + size] = window
    for _ in range(2):
        length = (maps.shape[-2] - size) // step + 1
        turned = np.empty((*maps.shape[:-2], maps.shape[-1], length))
        for at in range(0, length, _BLOCK):
            count = min(_BLOCK, length - at)
            reach = (count - 1) * step + size
            rows = maps[..., at * step : at * step + reach, :]
            np.matmul(rows.swapaxes(-1, -2), band[:count, :reach].T, out=turned[..., at : at + count])
        maps = turned
    return maps


class Spectrum:
    """Maps, transformed once for any number of kernels that reach up to `margin` pixels. Edges are reflected."""

    def __init__(self, maps: Floats, margin: int) -> None:
        padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(margin, margin)] * 2, mode="reflect")
        self._shape = [fft.next_fast_len(length, real=True) for length in padded.shape[-2:]]
        self._values = fft.rfft2(padded, self._shape)
        self._margin, self._size, self._type = margin, maps.shape[-2:], maps.dtype

    def response(self, kernel: Floats) -> Floats:
        """A square kernel as `correlate` takes it, for any maps of this size."""
        centred = np.pad(kernel[::-1, ::-1], self._margin - len(kernel) // 2)
        return fft.rfft2(centred.astype(self._type), self._shape)

    def correlate(self, response: Floats) -> Floats:
        start = 2 * self._margin
        whole = fft.irfft2(self._values * response, self._shape, overwrite_x=True)
        return whole[..., start : start + self._size[0], start : start + self._size[1]]
