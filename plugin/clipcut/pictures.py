"""An image file to the RGB picture that a person sees."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from typing import BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from clipcut.deep_pixels import deep_samples, to_eight_bits
from clipcut.errors import PictureError, first_line

MAX_PIXELS = 300_000_000
_OVERSAMPLING = 4  # reduced to twice the model's size, some photos' vectors had a cosine of only 0.98 to the true ones
_ONE_AT_A_TIME_PIXELS = 40_000_000
# Only these decoders run, whatever a file holds: others of Pillow's start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
_TURNS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True))  # by EXIF orientation

register_heif_opener()
_large_picture = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """`width` and `height` are the upright picture's own; `image` may be smaller."""

    image: Image.Image
    width: int
    height: int
    taken_at: str | None = None
    bit_depth: int | None = None
    """How many bits were taken as the range, where the file has more than eight."""


def open_picture(
    source: str | PathLike[str] | BinaryIO, side: int | None = None, bit_depth: int | None = None
) -> Picture:
    """With `side`, a large picture may come back reduced, to a shorter side of at least four times that."""
    try:
        with open(source, "rb") if isinstance(source, str | PathLike) else source as file, _own_pixel_limit():
            if not file.read(1):
                raise PictureError("the file is empty")
            file.seek(0)
            return _decode(Image.open(file, formats=_FORMATS), file, side, bit_depth)
    except PictureError:
        raise
    except UnidentifiedImageError:
        raise PictureError("not an image in a supported format") from None
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise PictureError(getattr(error, "strerror", None) or first_line(error)) from error


def as_seen(image: Image.Image) -> Image.Image:
    """An image that is already open, upright and in RGB."""
    image.load()
    samples = deep_samples(image, None)
    return _upright(_on_white(image if samples is None else to_eight_bits(samples, None)[0]), _exif(image)[0])


def _decode(image: Image.Image, file: BinaryIO, side: int | None, bit_depth: int | None) -> Picture:
    if image.width * image.height > MAX_PIXELS:
        raise PictureError(f"{image.width} x {image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    shorter, longer = sorted(image.size)
    if side and image.format in ("JPEG", "MPO"):
        image.draft(None, (_OVERSAMPLING * side,) * 2)
    with _large_picture if image.width * image.height > _ONE_AT_A_TIME_PIXELS else nullcontext():
        samples, bits = deep_samples(image, file), None
        if samples is None:
            image.load()  # before the EXIF is read, since the TIFF decoder turns the picture itself
        orientation, taken_at = _exif(image)
        if samples is not None:
            image, bits = to_eight_bits(samples, bit_depth)
        seen = _on_white(image)
        if side and (factor := min(seen.size) // (_OVERSAMPLING * side)) > 1:
            seen = seen.reduce(factor)
        seen = _upright(seen, orientation)
    return Picture(seen, *((longer, shorter) if seen.width > seen.height else (shorter, longer)), taken_at, bits)


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        page, layer = Image.new("RGB", image.size, "white"), image.convert("RGBA")
        page.paste(layer, mask=layer)
        return page
    return image if image.mode == "RGB" else image.convert("RGB")


def _upright(image: Image.Image, orientation: object) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _exif(image: Image.Image) -> tuple[object, str | None]:
    """The orientation and the time. Damaged EXIF does not spoil a picture."""
    orientation = taken_at = None
    with suppress(Exception):
        exif = image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation)
        text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif[ExifTags.Base.DateTime]
        taken_at = datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").isoformat()
    return orientation, taken_at


_limit_lock, _limit_holders = threading.Lock(), list[int | None]()


@contextmanager
def _own_pixel_limit() -> Iterator[None]:
    """Lift Pillow's limit, which real panoramas exceed. It is global, so the last reader to leave puts it back."""
    with _limit_lock:
        _limit_holders.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS = _limit_holders.pop()
