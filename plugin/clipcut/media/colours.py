"""Wide-gamut and HDR colours as an sRGB screen shows them, since the models were trained on sRGB."""

import io
import re
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageFilter

from clipcut.support.arrays import Floats

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

# Code points of ITU-T H.273, which video streams, HEIF, AVIF and PNG share.
_PQ, _HLG = 16, 18
_BT709, _BT2020, _DISPLAY_P3 = 1, 9, 12
_CHROMATICITIES = {  # x and y of red, green and blue
    _BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    _BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    _DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
_D65 = (0.3127, 0.3290)
_REFERENCE_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # ITU-R BT.2408
_KNEE = 0.6  # light up to this share of white is kept as it is, and all that is brighter is fitted above it
_TABLE_STEPS = 65


def declared_code_points(header: bytes) -> tuple[int, int] | None:
    """The primaries and transfer function that a PNG, HEIF or AVIF file declares in its first bytes."""
    found = re.search(rb"\0\0\0\x04cICP(.)(.)|colrnclx\0(.)\0(.)", re.split(rb"IDAT|mdat", header)[0], re.DOTALL)
    return ((found[1] or found[3])[0], (found[2] or found[4])[0]) if found else None


def is_beyond_srgb(primaries: int, transfer: int) -> bool:
    return transfer in (_PQ, _HLG) or primaries in (_BT2020, _DISPLAY_P3)


def from_code_points(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    """For an RGB image."""
    if not is_beyond_srgb(primaries, transfer):
        return image
    return image.filter(_table(primaries if primaries in _CHROMATICITIES else _BT2020, transfer))


def from_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """For an RGB, CMYK or grey image. A profile that is broken, or is for another mode, is ignored, as viewers do."""
    transform = _transform(profile, image.mode)
    return transform.apply(image) if transform else image


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if re.match(r"sRGB(?!.*linear)", source.profile.profile_description or "", re.I):
            return None
        # Without its one-pixel cache, a transform can be shared between threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (ImageCms.PyCMSError, OSError):
        return None


@lru_cache(maxsize=8)
def _table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, _TABLE_STEPS)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)  # red changes fastest
    to_srgb = np.linalg.solve(_to_xyz(_BT709), _to_xyz(primaries))
    light = (_linear_light(signal, primaries, transfer) @ to_srgb.T).clip(min=0)
    light = _roll_off(light) if transfer in (_PQ, _HLG) else light.clip(max=1)
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_TABLE_STEPS, encoded.astype(np.float32))


def _linear_light(signal: Floats, primaries: int, transfer: int) -> Floats:
    """With white at 1. The constants are those of ITU-R BT.2100 and of sRGB."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        return nits / _REFERENCE_WHITE_NITS
    if transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        luminance = scene @ _to_xyz(primaries)[1]
        return _HLG_PEAK_NITS * luminance[..., None] ** 0.2 * scene / _REFERENCE_WHITE_NITS
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _roll_off(light: Floats) -> Floats:
    """Compress highlights by each pixel's brightest channel, which keeps its hue."""
    brightest = light.max(axis=-1, keepdims=True).clip(min=_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    return light * (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest


def _to_xyz(primaries: int) -> Floats:
    *colours, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*_CHROMATICITIES[primaries], _D65))
    columns = np.transpose(colours)
    return columns * np.linalg.solve(columns, white)
