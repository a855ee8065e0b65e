"""Pictures with more than eight bits a sample. A plain conversion turns them white or black."""

import re
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

_MAX_SAMPLE_VALUE = 281  # the TIFF tag
_USUAL_DEPTHS = (10, 12, 14, 16)
_NEARLY_FULL = 0.95
_EIGHT_BIT_OVERSHOOT = 320  # sharpening and resizing leave some values past 255


@dataclass(frozen=True)
class DeepPixels:
    values: NDArray[Any]
    """Shape (height, width), or (height, width, channels) with any alpha last."""
    declared_bits: int | None


def deep_samples(image: Image.Image, file: BinaryIO | None) -> DeepPixels | None:
    """None for an ordinary picture. `file` is the one from which the unloaded `image` was opened."""
    tiff_bits = max(image.tag_v2.get(BITSPERSAMPLE, (8,))) if isinstance(image, TiffImageFile) else 8
    is_grey = image.mode.startswith(("I", "F"))
    is_deep_png = file and image.format == "PNG" and ";16" in str(image.tile)  # type: ignore[attr-defined]
    if not is_grey and not (file and (is_deep_png or tiff_bits == 16) and image.mode in ("RGB", "RGBA", "LA")):
        return None
    declared = tiff_bits if 8 < tiff_bits < 16 else None
    if isinstance(image, TiffImageFile) and _MAX_SAMPLE_VALUE in image.tag_v2:
        declared = max(int(np.max(image.tag_v2[_MAX_SAMPLE_VALUE])).bit_length(), 8)
    elif image.format == "PPM":
        declared = 16  # Pillow has scaled the file's own maximum to this
    elif file and image.format == "PNG":
        file.seek(0)
        chunk = re.search(rb"\0\0\0[\1-\4]sBIT(.)", file.read(65_536).partition(b"IDAT")[0], re.DOTALL)
        declared = chunk[1][0] if chunk else None
    return DeepPixels(np.asarray(image) if is_grey or not file else _colour_samples(image, file), declared)


def to_eight_bits(samples: DeepPixels, bit_depth: int | None) -> tuple[Image.Image, int | None]:
    """The picture, and the number of bits that was taken as its range."""
    values = samples.values
    colour = values[..., :3] if values.ndim == 3 else values
    if values.dtype.kind == "f" and not bit_depth and np.nan_to_num(colour, posinf=0).max() <= 2:
        return Image.fromarray((np.nan_to_num(colour).clip(0, 1) * 255).round().astype(np.uint8)), None
    if values.dtype.kind != "u":
        colour = np.nan_to_num(colour, posinf=0).clip(0, 65_535).round().astype(np.uint16)
    # Floats and 32-bit integers come from programs, which keep the scale of the 8-bit picture that they began with.
    is_eight_bit = values.dtype.itemsize > 2 and not samples.declared_bits and colour.max() < _EIGHT_BIT_OVERSHOOT
    bits = bit_depth or (8 if is_eight_bit else _bits_in_use(colour, samples.declared_bits))
    table = (np.arange(65_536) * (255 / (2**bits - 1))).clip(max=255).round().astype(np.uint8)
    has_alpha = values.ndim == 3 and values.shape[2] == 4
    eight = np.dstack([table[colour], (values[..., 3] >> 8).astype(np.uint8)]) if has_alpha else table[colour]
    return Image.fromarray(eight), bits


def may_be_darker(samples: DeepPixels, bits: int | None) -> bool:
    """Whether the range of `bits` is a guess from the brightest value, which does not even come close to filling it."""
    values = samples.values
    is_guess = values.dtype.itemsize == 2 and not samples.declared_bits and bits in _USUAL_DEPTHS[:-1]
    return bool(is_guess and bits and (values[..., :3] if values.ndim == 3 else values).max() < _NEARLY_FULL * 2**bits)


def _bits_in_use(values: NDArray[Any], declared: int | None) -> int:
    highest = int(values.max())
    if not declared or not 0 < declared <= 16:
        return next(bits for bits in _USUAL_DEPTHS if highest < 2**bits)
    # PNG asks writers to scale the declared bits up to all 16, which leaves a dark frame's low bits empty.
    scaled_up = highest >= 2**declared or (declared < 15 and not (values & (2 ** (16 - declared) - 2)).any())
    return 16 if scaled_up else declared


def _colour_samples(image: Image.Image, file: BinaryIO) -> NDArray[Any]:
    import av  # Pillow keeps only the high byte of a colour sample

    file.seek(0)
    decoder = av.CodecContext.create(str(image.format).lower(), "r")
    frame = decoder.decode(av.Packet(file.read()))[0]
    assert isinstance(frame, av.VideoFrame)
    return frame.to_ndarray(format="rgba64le" if "A" in image.mode else "rgb48le")
