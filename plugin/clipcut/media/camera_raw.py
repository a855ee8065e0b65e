"""The preview that a camera stores in a RAW file. It is what viewers show, and needs no developing."""

import io
import re
from contextlib import suppress
from typing import BinaryIO

import rawpy
from PIL import ExifTags, Image

from clipcut.errors import PictureError

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's flip
_MAX_CANDIDATES = 64


def preview_of(file: BinaryIO) -> tuple[Image.Image, Image.Exif]:
    """The largest preview, and the RAW file's own orientation and time. A file without one is developed."""
    data, exif = file.read(), Image.Exif()
    with suppress(Exception):  # most kinds begin like a TIFF file
        exif.load(data)
    try:
        with rawpy.imread(io.BytesIO(data)) as raw:
            exif[ExifTags.Base.Orientation] = _ORIENTATIONS[raw.sizes.flip % 8]
            return _through_libraw(raw), exif
    except rawpy.LibRawError:
        return _largest_jpeg(data), exif


def _through_libraw(raw: rawpy.RawPy) -> Image.Image:
    try:
        preview = raw.extract_thumb()
    except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
    if isinstance(preview.data, bytes):
        return Image.open(io.BytesIO(preview.data), formats=["JPEG"])
    return Image.fromarray(preview.data)


def _largest_jpeg(data: bytes) -> Image.Image:
    """For a camera that LibRaw does not know."""
    starts = [match.start() for match in re.finditer(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]", data)]
    sizes = {}
    for start in starts[:_MAX_CANDIDATES]:
        with suppress(OSError, Image.DecompressionBombError):
            image = Image.open(io.BytesIO(data[start : start + 2**20]), formats=["JPEG"])
            if image.mode == "RGB":  # the sensor's data may be a JPEG too, but not of three 8-bit channels
                sizes[start] = image.width * image.height
    if not sizes:
        raise PictureError("not a camera RAW file with a preview")
    return Image.open(io.BytesIO(data[max(sizes, key=sizes.__getitem__) :]), formats=["JPEG"])
