"""The degradations that people were shown. None moves an object, so boxes and masks stay valid."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from PIL import Image

from clipcut.reliability.degradation.filters import Spectrum, gaussian, smooth
from clipcut.reliability.extra import folder_of
from clipcut.support.arrays import Floats, Pixels

Parameters = tuple[float, ...]

_FROST_FILES = ("frost1.png", "frost2.png", "frost3.png", "frost4.jpg", "frost5.jpg")
_STRIP_VALUES = 120_000
_STEEPEST_CLIPPING = 3.0  # visual change for each unit of a = b; white fog and snow reach 2


class Transformation(ABC):
    """Makes 8-bit copies of one image."""

    RANGES: tuple[tuple[float, float, int], ...]
    """Each parameter's lowest and highest value, and its number of evenly spaced values."""

    def __init__(self, original: Pixels) -> None:
        self._original = original

    @classmethod
    def propose(cls, random: np.random.Generator, count: int) -> Floats:
        """Uniform parameters, shape (count, parameters). A longer list begins with the shorter one."""
        low, high, values = np.array(cls.RANGES, dtype=np.float64).T
        return low + (high - low) * np.floor(random.random((count, len(values))) * values) / (values - 1)

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        """The least visual change of each of `others`, given that of one measured copy of the same image."""
        return change * (others[:, 0] >= measured[0])

    @abstractmethod
    def __call__(self, parameters: Parameters) -> Pixels: ...


class Brightness(Transformation):
    """Adds to V in HSV. Hue and saturation stay, so each channel keeps its share of V."""

    RANGES = ((0, 1, 1000),)

    @cached_property
    def _value(self) -> Pixels:
        red, green, blue = np.moveaxis(self._original, -1, 0)
        return np.repeat(np.maximum(np.maximum(red, green), blue)[..., None], 3, axis=-1)

    def __call__(self, parameters: Parameters) -> Pixels:
        def raised(original: Pixels, value: Pixels) -> Floats:
            is_black = value == 0
            shares = np.divide(original | is_black, value | is_black, dtype=np.float32)
            return np.minimum(value + np.float32(255 * parameters[0]), 255) * shares

        return in_strips(raised, self._original, self._value)


class Frost(Transformation):
    """a times the image plus b times one of five photographs of frost."""

    RANGES = ((0.01, 1, 1000), (0.01, 1, 1000), (0, 4, 5))

    def __init__(self, original: Pixels) -> None:
        super().__init__(original)
        self._stretched: dict[int, Pixels] = {}

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        """More frost over less of the image is worse, unless it also clips less."""
        (image, frost, photograph), (images, frosts, photographs) = measured, others.T
        clips_as_much = np.maximum(images + frosts, 1) >= image + frost
        return change * ((frosts >= frost) & (images <= image) & clips_as_much & (photographs == photograph))

    def __call__(self, parameters: Parameters) -> Pixels:
        image, frost, photograph = parameters[0], parameters[1], round(parameters[2])
        if photograph not in self._stretched:
            stretched = _frost_photograph(photograph).resize(self._original.shape[1::-1], Image.Resampling.BILINEAR)
            self._stretched[photograph] = np.asarray(stretched)
        a, b = np.float32(image), np.float32(frost)
        return in_strips(lambda own, added: a * own + b * added, self._original, self._stretched[photograph])


class EvenFrost(Frost):
    """a = b, as in the experiment behind the classification thresholds."""

    @classmethod
    def propose(cls, random: np.random.Generator, count: int) -> Floats:
        return super().propose(random, count)[:, [0, 0, 2]]

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        """A brighter blend gains at most in proportion to its variance; a darker one only by clipping less."""
        level, levels = measured[0], others[:, 0]
        brighter = 1 - (1 - change) * (levels / level) ** 2
        darker = change - _STEEPEST_CLIPPING * (max(level, 0.5) - np.maximum(levels, 0.5))
        return np.where(levels >= level, brighter, darker) * (others[:, 2] == measured[2])


class Contrast(Transformation):
    RANGES = ((0.01, 0.9, 1000),)

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        return change * (others[:, 0] <= measured[0])

    @cached_property
    def _image_and_means(self) -> tuple[Image.Image, Floats]:
        image = Image.fromarray(self._original)
        return image, np.reshape(image.histogram(), (3, 256)) @ np.arange(256)[:, None] / image.width / image.height

    def __call__(self, parameters: Parameters) -> Pixels:
        image, means = self._image_and_means
        return np.asarray(image.point(_rounded(means + parameters[0] * (np.arange(256) - means)).ravel().tolist()))


class Noise(Transformation):
    """The second parameter seeds the noise."""

    RANGES = ((0.08, 0.9, 1000), (0, 2**31 - 1, 2**31))

    def __call__(self, parameters: Parameters) -> Pixels:
        random, deviation = np.random.default_rng(round(parameters[1])), np.float32(255 * parameters[0])
        return in_strips(lambda own: deviation * random.standard_normal(own.shape, np.float32) + own, self._original)


class Blur(Transformation):
    """Defocus: a disc, softened by a Gaussian."""

    RANGES = ((1, 10, 1000),)
    _REACH = 12

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(np.moveaxis(self._original, -1, 0).astype(np.float32), self._REACH)

    def __call__(self, parameters: Parameters) -> Pixels:
        radius, size = parameters[0], 5 if parameters[0] > 8 else 3
        offsets = np.arange(-self._REACH - size // 2, self._REACH + size // 2 + 1)
        disc = offsets**2 + offsets[:, None] ** 2 <= radius**2
        kernel = smooth(disc / disc.sum(), gaussian(size, max((radius - 1) / 9, 1e-3)))
        return np.stack(list(_rounded(self._spectrum.correlate(self._spectrum.response(kernel)))), axis=-1)


class Jpeg(Transformation):
    RANGES = ((0, 100, 101),)

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        """Qualities have no order: a JPEG file changes least at the one that it was saved with."""
        return change * (others[:, 0] == measured[0])

    def __call__(self, parameters: Parameters) -> Pixels:
        Image.fromarray(self._original).save(file := io.BytesIO(), "JPEG", quality=round(parameters[0]))
        return np.asarray(Image.open(file))


@cache
def _frost_photograph(number: int) -> Image.Image:
    with Image.open(folder_of("imagecorruptions", "Frost") / "frost" / _FROST_FILES[number]) as image:
        return Image.merge("RGB", image.split()[2::-1])  # the experiments read them as BGR


def in_strips(formula: Callable[..., Floats], original: Pixels, *others: Pixels | Floats) -> Pixels:
    """A few rows at a time, so that the floats of a 4K frame stay in the processor's cache."""
    result, rows = np.empty_like(original), max(1, _STRIP_VALUES // original[0].size)
    for at in range(0, len(result), rows):
        result[at : at + rows] = _rounded(formula(*(each[at : at + rows] for each in (original, *others))))
    return result


def _rounded(values: Floats) -> Pixels:
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)
