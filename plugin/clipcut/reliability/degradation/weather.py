"""Fog, rain, snow and darkness. They are simple drawings, and nobody has measured how much of them people tolerate.

The first parameter is the strength, from 0 for none. The second chooses one of a few random patterns, which are drawn
in shares of the picture so that they look alike at any size.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from clipcut.reliability.degradation.transformations import Parameters, Transformation, in_strips
from clipcut.support.arrays import Floats, Pixels

_PATTERNS = 5
_GAMMA = 2.2


class _Weather(Transformation):
    RANGES = ((0, 1, 1000), (0, _PATTERNS - 1, _PATTERNS))

    @staticmethod
    def at_least(measured: Parameters, change: float, others: Floats) -> Floats:
        return change * ((others[:, 0] >= measured[0]) & (others[:, 1] == measured[1]))

    def __call__(self, parameters: Parameters) -> Pixels:
        return self._apply(parameters[0], np.random.default_rng(round(parameters[1])))

    @abstractmethod
    def _apply(self, strength: float, random: np.random.Generator) -> Pixels: ...

    @property
    def _size(self) -> tuple[int, int]:
        return self._original.shape[1], self._original.shape[0]

    def _veiled(self, cover: Floats, grey: float) -> Pixels:
        """`cover` says, for each pixel, how much of it the grey hides."""
        return in_strips(lambda own, share: own + share * (np.float32(grey) - own), self._original, cover[..., None])


class Fog(_Weather):
    """Light fades exponentially with depth. A picture has none, so its upper half is taken to be far, in patches."""

    def _apply(self, strength: float, random: np.random.Generator) -> Pixels:
        depth = np.interp(np.linspace(0, 1, 9), [0.5, 1], [1, 0.35])[:, None] * random.uniform(0.75, 1.25, (9, 9))
        smooth = Image.fromarray(depth.astype(np.float32)).resize(self._size, Image.Resampling.BICUBIC)
        return self._veiled(1 - np.exp(np.float32(-5 * strength) * np.asarray(smooth)), 215)


class _Falling(_Weather):
    """Particles before a haze. A stronger copy has the particles of a weaker one, and more."""

    _MOST_PARTICLES: int
    _GREY: float
    _MOST_HAZE: float

    def _apply(self, strength: float, random: np.random.Generator) -> Pixels:
        layer, side = Image.new("L", self._size), max(self._size)
        slant, particles = random.uniform(-0.35, 0.35), random.random((self._MOST_PARTICLES, 3))
        draw = ImageDraw.Draw(layer)
        # Squared, since the first few particles change a picture most, and a baseline needs mild copies.
        for x, y, nearness in particles[: round(strength**2 * len(particles))].tolist():
            if x * side < layer.width + side / 20 and y * side < layer.height + side / 20:
                self._draw(draw, (x - 0.025) * side * 1.025, (y - 0.025) * side * 1.025, nearness, slant, side)
        particle_cover = np.asarray(layer.filter(ImageFilter.BoxBlur(side / 1000)), np.float32) / 255
        haze = np.float32(self._MOST_HAZE * strength)
        return self._veiled(haze + (1 - haze) * particle_cover, self._GREY)

    @abstractmethod
    def _draw(
        self, draw: ImageDraw.ImageDraw, x: float, y: float, nearness: float, slant: float, side: int
    ) -> None: ...


class Rain(_Falling):
    _MOST_PARTICLES, _GREY, _MOST_HAZE = 5000, 200, 0.45

    def _draw(self, draw: ImageDraw.ImageDraw, x: float, y: float, nearness: float, slant: float, side: int) -> None:
        length, width = (0.015 + 0.04 * nearness) * side, side / 600
        opacity = (70 + 120 * nearness) * width / max(1, round(width))  # a line cannot be thinner than a pixel
        draw.line((x, y, x + slant * length, y + length), min(255, round(opacity)), max(1, round(width)))


class Snow(_Falling):
    _MOST_PARTICLES, _GREY, _MOST_HAZE = 7000, 245, 0.55

    def _draw(self, draw: ImageDraw.ImageDraw, x: float, y: float, nearness: float, slant: float, side: int) -> None:
        radius = (0.001 + 0.005 * nearness**4) * side
        draw.ellipse((x - radius, y - 1.3 * radius, x + radius, y + 1.3 * radius), round(235 * min(1, radius * 1.5)))


class Dark(_Weather):
    """Up to ten stops less light, and the photon noise that a sensor then adds."""

    _STOPS, _PHOTONS_OF_WHITE = 10, 30_000

    @cached_property
    def _light(self) -> Floats:
        return ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)

    def _apply(self, strength: float, random: np.random.Generator) -> Pixels:
        share = 2 ** (-self._STOPS * strength)

        def dimmed(own: Pixels) -> Floats:
            light = np.float32(share) * self._light[own]
            deviation = np.sqrt(light * np.float32((1 - share) / self._PHOTONS_OF_WHITE))
            return 255 * (light + deviation * random.standard_normal(own.shape, np.float32)).clip(0) ** (1 / _GAMMA)

        return in_strips(dimmed, self._original)
