"""Visual change, 1 - VIF (Sheikh and Bovik's Visual Information Fidelity), in the pixel or the wavelet domain."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from clipcut.errors import PictureError
from clipcut.media.pictures import as_seen
from clipcut.reliability.degradation.filters import Spectrum, gaussian, smooth
from clipcut.reliability.requirements.names import VARIANTS, chosen_from
from clipcut.reliability.settings import MEASURED_SIDE
from clipcut.support.arrays import Floats, Pixels

NOISE_VARIANCE = 0.4  # the published thresholds' own; libraries default to 2
_WINDOWS = (17, 9, 5, 3)
_TINY = 1e-10
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def visual_change(
    original: Image.Image | Pixels, copy: Image.Image | Pixels, vif: str = "pixel", side: int | None = MEASURED_SIDE
) -> float:
    """Return how much of the `original` its `copy` has lost, from 0 to 1, by the `vif` variant "pixel" or "wavelet".

    It is measured at a longer side of at most `side`; None keeps the full size. Raises PictureError if the two differ
    in size, or the original is flat or too small.
    """
    first, second = (
        np.asarray(as_seen(each if isinstance(each, Image.Image) else Image.fromarray(each)))
        for each in (original, copy)
    )
    if first.shape != second.shape:
        raise PictureError(f"The two images differ in size: {first.shape[1::-1]} and {second.shape[1::-1]}.")
    return VifMeter(first, chosen_from(VARIANTS, vif, "The VIF variant"), side).change(second)


class VifMeter:
    """Measures any number of copies of one original. What depends on the original alone is computed once."""

    def __init__(self, original: Pixels, vif: str, side: int | None) -> None:
        self._side = side
        variant, grey = PixelVif if vif == "pixel" else WaveletVif, self._grey(original)
        if min(grey.shape) < variant.MIN_SIDE:
            size = f"{grey.shape[1]} x {grey.shape[0]}"
            raise PictureError(f"it is measured at {size}, and {vif} VIF needs {variant.MIN_SIDE} pixels a side")
        self._vif = variant(grey)
        if self._vif.information < 1e-3:
            raise PictureError("it is flat, so it has no visual information to lose")

    def change(self, copy: Pixels) -> float:
        return max(0.0, 1 - self._vif.fidelity(self._grey(copy)))

    def _grey(self, pixels: Pixels) -> Floats:
        grey: Floats = np.empty(pixels.shape[:2], np.float32)
        for at in range(0, len(pixels), 16):  # in strips that stay in the processor's cache
            np.matmul(pixels[at : at + 16].astype(np.float32), _LUMA, out=grey[at : at + 16])
        if self._side and max(grey.shape) > self._side:
            scale = self._side / max(grey.shape)
            width, height = max(1, round(grey.shape[1] * scale)), max(1, round(grey.shape[0] * scale))
            grey = np.asarray(Image.fromarray(grey).resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2))
        return grey.astype(np.float64)


class _Channel:
    """Takes each window of a copy as a gain times the original's, plus noise."""

    def __init__(self, original: Floats, window: Floats, step: int = 1) -> None:
        self._original, self._window, self._step = original, window, step
        self._mean, squares = smooth(np.stack([original, original**2]), window, step)
        variance = squares - self._mean**2
        self.variance = np.where(variance < _TINY, 0, variance)
        self._inverse = (variance >= _TINY) / (self.variance + _TINY)

    def clarity(self, copy: Floats) -> Floats:
        """The squared gain over the noise, the eye's own included. In place, since this is the sampler's hot spot."""
        maps = np.empty((3, *copy.shape))
        maps[0] = copy
        np.multiply(copy, copy, out=maps[1])
        np.multiply(copy, self._original, out=maps[2])
        mean, noise, covariance = smooth(maps, self._window, self._step)
        covariance -= mean * self._mean
        noise -= np.square(mean, out=mean)
        gain = np.multiply(np.maximum(covariance, 0, out=covariance), self._inverse, out=mean)
        noise -= np.multiply(gain, covariance, out=covariance)
        np.maximum(noise, _TINY, out=noise)
        noise += NOISE_VARIANCE
        return np.divide(np.square(gain, out=gain), noise, out=gain)


class PixelVif:
    MIN_SIDE = 41

    def __init__(self, grey: Floats) -> None:
        self._channels = [_Channel(*level) for level in self._levels(grey)]
        self.information = sum(_log_sum(each.variance / NOISE_VARIANCE) for each in self._channels)

    def fidelity(self, grey: Floats) -> float:
        levels = zip(self._channels, self._levels(grey), strict=True)
        return sum(_log_sum(each.clarity(copy) * each.variance) for each, (copy, _) in levels) / self.information

    @staticmethod
    def _levels(grey: Floats) -> Iterator[tuple[Floats, Floats]]:
        for size in _WINDOWS:
            window = gaussian(size, size / 5)
            grey = grey if size == _WINDOWS[0] else smooth(grey, window, step=2)
            yield grey, window


class WaveletVif:
    MIN_SIDE = 65

    def __init__(self, grey: Floats) -> None:
        self._responses: list[list[Floats]] = []
        self._bands = [_Band(band, size) for band, size in self._pyramid(grey)]
        self.information = sum(_log_sum(each.energies / NOISE_VARIANCE) for each in self._bands)

    def fidelity(self, grey: Floats) -> float:
        bands = zip(self._bands, self._pyramid(grey), strict=True)
        return sum(each.information_in(copy) for each, (copy, _) in bands) / self.information

    def _pyramid(self, grey: Floats) -> Iterator[tuple[Floats, int]]:
        """The eight bands of pyrtools' steerable pyramid that VIF reads, in a tenth of the time that all 26 take."""
        for level, size in enumerate((None, *_WINDOWS)):
            spectrum = Spectrum(grey, margin=4)
            if level == len(self._responses):
                first, *others = _steerable_kernels()
                self._responses.append([spectrum.response(kernel) for kernel in (others if size else [first])])
            grey, *bands = map(spectrum.correlate, self._responses[level])
            if size:
                yield from ((band, size) for band in bands)
                grey = grey[::2, ::2]


class _Band:
    """A subband as 3 x 3 blocks, each a scaled draw from one Gaussian."""

    def __init__(self, band: Floats, size: int) -> None:
        rows, columns = (length // 3 for length in band.shape)
        border = math.ceil((size - 1) / 6)
        patches = sliding_window_view(band[: 3 * rows, : 3 * columns], (3, 3))
        covariance = np.cov(patches.reshape(-1, 9), rowvar=False, bias=True)
        blocks = patches[::3, ::3][border:-border, border:-border].reshape(rows - 2 * border, -1, 9)
        scales = (blocks @ np.linalg.pinv(covariance, hermitian=True) * blocks).sum(axis=-1) / 9
        self.energies = np.linalg.eigvalsh(covariance).clip(0)[:, None, None] * scales.clip(0)
        start = 3 * border + 1 - size // 2
        self._crop = np.s_[start : 3 * rows - start, start : 3 * columns - start]
        self._channel = _Channel(band[self._crop], np.full(size, 1 / size), step=3)

    def information_in(self, copy: Floats) -> float:
        return _log_sum(self._channel.clarity(copy[self._crop]) * self.energies)


@cache
def _steerable_kernels() -> list[Floats]:
    """The first low-pass, each level's low-pass, and orientations 0 and 3 of six."""
    from pyrtools import steerable_filters

    filters = steerable_filters("sp5_filters")
    return [filters["lo0filt"], filters["lofilt"], *(filters["bfilts"][:, at].reshape(7, 7).T for at in (0, 3))]


def _log_sum(ratios: Floats) -> float:
    ratios += 1
    return float(np.log(ratios, out=ratios).sum())
