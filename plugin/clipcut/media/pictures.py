"""An image file to the RGB picture that a person sees."""

import io
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from clipcut.errors import PictureError
from clipcut.media.colours import declared_code_points, from_code_points, from_profile
from clipcut.media.deep_pixels import deep_samples, may_be_darker, to_eight_bits
from clipcut.media.files import unreadable
from clipcut.media.kinds import RAW_ENDINGS

MAX_PIXELS = 300_000_000
_HEADER_BYTES = 16_384
_OVERSAMPLING = 4  # reduced to twice the model's size, some photos' vectors had a cosine of only 0.98 to the true ones
_ONE_AT_A_TIME_PIXELS = 40_000_000
# Only these decoders run, whatever a file holds: others of Pillow's start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
_TURNS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True))  # by EXIF orientation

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
    may_be_darker: bool = False
    """Whether that was a guess, and a larger range would suit the file as well."""


def open_picture(file: BinaryIO, side: int | None = None, bit_depth: int | None = None, name: str = "") -> Picture:
    """Decode a file, and close it. Only the ending of its `name` tells a camera RAW file from a TIFF.

    With `side`, a large picture may come back reduced, to a shorter side of at least four times that.
    """
    with file:
        try:
            return _read(file, side, bit_depth, name)
        except Image.DecompressionBombError:
            file.seek(0)
            return _read_in_own_process(file.read(), side, bit_depth, name)


def _read(file: BinaryIO, side: int | None, bit_depth: int | None, name: str) -> Picture:
    try:
        if not (header := file.read(_HEADER_BYTES)):
            raise PictureError("the file is empty")
        file.seek(0)
        if name.lower().endswith(RAW_ENDINGS):
            return _from_raw(file, side)
        is_heif = pillow_heif.is_supported(header) and pillow_heif.get_file_mimetype(header) != "image/avif"
        image = pillow_heif.HeifImageFile(file) if is_heif else Image.open(file, formats=_FORMATS)
        code_points = declared_code_points(header) if image.format in ("PNG", "HEIF", "AVIF") else None
        return _decode(image, file, side, bit_depth, code_points)
    except (PictureError, Image.DecompressionBombError):
        raise
    except UnidentifiedImageError:
        raise PictureError("not an image in a supported format") from None
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise unreadable(error) from error


def _read_in_own_process(data: bytes, *options: object) -> Picture:
    """Real panoramas exceed Pillow's limit, and that can be lifted only for a whole process."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as pictures; pictures._serve()"]
    with _large_picture:
        done = subprocess.run(command, input=pickle.dumps((data, options)), capture_output=True)
    if done.returncode:
        raise PictureError(
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it is too large to decode"
        )
    return pickle.loads(done.stdout)


def _serve() -> None:
    Image.MAX_IMAGE_PIXELS = None
    data, options = pickle.load(sys.stdin.buffer)
    try:
        pickle.dump(_read(io.BytesIO(data), *options), sys.stdout.buffer)
    except PictureError as error:
        sys.exit(str(error))


def as_seen(image: Image.Image) -> Image.Image:
    """An image that is already open, upright and in RGB."""
    image.load()
    samples = deep_samples(image, None)
    flat = _on_white(image if samples is None else to_eight_bits(samples, None)[0])
    return _upright(_in_srgb(flat, image.info.get("icc_profile"), None), _exif(image.getexif)[0])


def _from_raw(file: BinaryIO, side: int | None) -> Picture:
    from clipcut.media.camera_raw import preview_of

    preview, exif = preview_of(file)
    return _decode(preview, None, side, raw_exif=exif)


def _decode(
    image: Image.Image,
    file: BinaryIO | None,
    side: int | None,
    bit_depth: int | None = None,
    code_points: tuple[int, int] | None = None,
    raw_exif: Image.Exif | None = None,
) -> Picture:
    if image.width * image.height > MAX_PIXELS:
        raise PictureError(f"{image.width} x {image.height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    shorter, longer = sorted(image.size)
    if side and image.format in ("JPEG", "MPO"):
        image.draft(None, (_OVERSAMPLING * side,) * 2)
    with _large_picture if image.width * image.height > _ONE_AT_A_TIME_PIXELS else nullcontext():
        samples, bits = deep_samples(image, file), None
        if samples is None:
            image.load()  # before the EXIF is read, since the TIFF decoder turns the picture itself
        (orientation, taken_at), profile = _exif(image.getexif), image.info.get("icc_profile")
        if raw_exif is not None:
            raw_orientation, raw_time = _exif(lambda: raw_exif)
            orientation, taken_at = raw_orientation or orientation, raw_time or taken_at
        if samples is not None:
            image, bits = to_eight_bits(samples, bit_depth or (16 if code_points else None))
        seen = _on_white(image)
        if side and (factor := min(seen.size) // (_OVERSAMPLING * side)) > 1:
            seen = seen.reduce(factor)
        seen = _upright(_in_srgb(seen, profile, code_points), orientation)
    size = (longer, shorter) if seen.width > seen.height else (shorter, longer)
    return Picture(seen, *size, taken_at, bits, samples is not None and not bit_depth and may_be_darker(samples, bits))


def _on_white(image: Image.Image) -> Image.Image:
    """In RGB or, where a profile may be for them, in CMYK or grey."""
    if image.has_transparency_data:
        page, layer = Image.new("RGB", image.size, "white"), image.convert("RGBA")
        page.paste(layer, mask=layer)
        return page
    return image if image.mode in ("RGB", "CMYK", "L") else image.convert("RGB")


def _in_srgb(image: Image.Image, profile: object, code_points: tuple[int, int] | None) -> Image.Image:
    if profile and isinstance(profile, bytes):
        image, code_points = from_profile(image, profile), None
    image = image if image.mode == "RGB" else image.convert("RGB")
    return from_code_points(image, *code_points) if code_points else image


def _upright(image: Image.Image, orientation: object) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _exif(read: Callable[[], Image.Exif]) -> tuple[object, str | None]:
    """The orientation and the time. Damaged EXIF does not spoil a picture."""
    orientation = taken_at = None
    with suppress(Exception):
        exif = read()
        orientation = exif.get(ExifTags.Base.Orientation)
        text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal) or exif[ExifTags.Base.DateTime]
        taken_at = datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").isoformat()
    return orientation, taken_at
