"""Each awkward file gives the picture of its clean twin."""

import io
import struct
import tracemalloc
import zlib

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from pillow_heif import register_heif_opener

from clipcut.demo.scenes import draw_scene
from clipcut.errors import PictureError
from clipcut.media.pictures import as_seen, open_picture
from helpers import camera_raw

register_heif_opener()  # for writing the files

CLEAN = draw_scene("sunny day", 1)


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def difference(data, twin=CLEAN, **options):
    picture = open_picture(io.BytesIO(data), **options)
    assert (picture.image.mode, picture.width, picture.height) == ("RGB", *twin.size)
    return np.abs(np.asarray(picture.image, float) - np.asarray(twin.convert("RGB"), float)).mean()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def deep(image, bits, format="png", declared=None):
    values = (np.asarray(image) / 255 * (2**bits - 1)).round().astype(np.uint16)
    grey, order = values.ndim == 2, "be" if format == "png" else "le"
    frame = av.VideoFrame.from_ndarray(values, "gray16le" if grey else "rgb48le")
    encoder = av.CodecContext.create(format, "w")
    encoder.width, encoder.height, encoder.pix_fmt = *image.size, ("gray16" if grey else "rgb48") + order
    data = b"".join(map(bytes, encoder.encode(frame) + encoder.encode()))
    return data[:33] + chunk(b"sBIT", bytes([declared] * (1 if grey else 3))) + data[33:] if declared else data


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM"])
def test_every_format(format):
    assert difference(saved(CLEAN, format)) < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize(("orientation", "turn"), [(2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)])
def test_exif_rotation(format, orientation, turn):
    exif, small = Image.Exif(), CLEAN.reduce(4)
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(small.transpose(turn), format, exif=exif.tobytes(), quality=95 if format != "TIFF" else None)
    assert difference(data, small) < 6
    assert as_seen(Image.open(io.BytesIO(data))).size == small.size


def test_the_exif_time_and_damaged_exif():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:03:31 07:05:00"
    assert open_picture(io.BytesIO(saved(CLEAN, "JPEG", exif=exif))).taken_at == "2026-03-31T07:05:00"
    assert difference(saved(CLEAN, "PNG", exif=b"Exif\0\0nonsense")) == 0


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("L", "JPEG")])
def test_colour_modes(mode, format):
    image = CLEAN.quantize() if mode == "P" else CLEAN.convert(mode)
    assert difference(saved(image, format), image if mode == "L" else CLEAN) < 4


def test_what_is_transparent_is_white():
    layer, twin = CLEAN.convert("RGBA"), CLEAN.copy()
    layer.paste((255, 0, 0, 0), (0, 0, 200, 200))
    twin.paste("white", (0, 0, 200, 200))
    assert difference(saved(layer, "PNG"), twin) == 0
    assert difference(saved(layer.quantize(), "PNG"), twin) < 6


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_deep_pictures(bits, format, mode):
    assert difference(deep(CLEAN.convert(mode), bits, format), CLEAN.convert(mode)) < 0.1


def test_a_dark_frame_is_never_stretched():
    dark, darker = (CLEAN.convert("L").point(lambda value, by=by: value // by) for by in (5, 20))
    assert difference(deep(dark, 10), dark) < 0.1
    assert difference(deep(dark, 12, declared=12), dark) < 0.1
    assert difference(deep(dark, 12), dark, bit_depth=12) < 0.1
    shifted = Image.fromarray(np.asarray(darker).astype(np.uint16) << 8)  # 12 bits, scaled up as PNG asks
    data = saved(shifted, "PNG")
    assert difference(data[:33] + chunk(b"sBIT", b"\x0c") + data[33:], darker) < 0.1
    twelve = Image.fromarray((np.asarray(dark) * 16.06).astype(np.uint16))
    assert difference(saved(twelve, "TIFF", tiffinfo={281: 4095}), dark) < 0.1


@pytest.mark.parametrize(
    ("data", "reason"),
    [(saved(CLEAN, "JPEG")[:5000], "truncated"), (b"", "empty"), (b"%!PS-Adobe-3.0 EPSF", "supported format")],
    ids=["half", "empty", "postscript"],
)
def test_a_broken_file_says_why(data, reason):
    with pytest.raises(PictureError, match=reason):
        open_picture(io.BytesIO(data))


def test_a_bomb_is_refused_in_little_memory_and_a_panorama_is_not(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)  # the host program's own
    header = struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    bomb = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")
    tracemalloc.start()
    with pytest.raises(PictureError, match="limit of 300 megapixels"):
        open_picture(io.BytesIO(bomb))
    assert tracemalloc.get_traced_memory()[1] < 2e7
    tracemalloc.stop()
    panorama = open_picture(io.BytesIO(saved(Image.new("L", (32_000, 6000)), "JPEG")), side=224)
    assert (panorama.width, panorama.image.height, Image.MAX_IMAGE_PIXELS) == (32_000, 1500, 1000)


@pytest.mark.parametrize(("scale", "kind"), [(1 / 255, np.float32), (1, np.float32), (1, np.int32), (257, np.float32)])
def test_a_float_tiff_keeps_its_brightness(scale, kind):
    grey = CLEAN.convert("L")
    assert difference(saved(Image.fromarray((np.asarray(grey) * float(scale)).astype(kind)), "TIFF"), grey) < 0.1


def in_display_p3(image):
    signal = np.asarray(image) / 255
    light = np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    light = light @ np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]).T
    signal = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray((signal * 255).round().astype(np.uint8))


def display_p3_profile():
    """LittleCMS's sRGB profile, with Display P3's primaries and another name."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65_536) for value in xyz))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_colour_profile_is_applied_and_a_broken_one_ignored(format):
    twin = Image.new("RGB", (64, 64), (230, 40, 30))
    data = saved(in_display_p3(twin), format, icc_profile=display_p3_profile())
    assert difference(data, twin) < 3 < difference(saved(in_display_p3(twin), format), twin) / 4
    assert as_seen(Image.open(io.BytesIO(data))).tobytes() == open_picture(io.BytesIO(data)).image.tobytes()
    assert difference(saved(twin, format, icc_profile=b"nonsense" * 30), twin) < 3


def test_primaries_that_a_file_names_by_number():
    twin = Image.new("RGB", (64, 64), (230, 40, 30))
    png = saved(in_display_p3(twin), "PNG")
    assert difference(png[:33] + chunk(b"cICP", bytes([12, 13, 0, 1])) + png[33:], twin) < 2
    heif = saved(in_display_p3(twin), "HEIF", color_primaries=12, transfer_characteristics=13, matrix_coefficients=6)
    assert difference(heif, twin) < 3


@pytest.mark.parametrize(("orientation", "turn"), [(3, 3), (6, 2), (8, 4)])
@pytest.mark.parametrize("is_known", [True, False])
def test_a_raw_file_gives_its_preview_upright(orientation, turn, is_known):
    data = camera_raw(CLEAN.transpose(turn), orientation, is_known)
    assert difference(data, name="a.DNG") < 4
    with pytest.raises(PictureError, match="not a camera RAW"):
        open_picture(io.BytesIO(data[:300]), name="a.nef")


def test_a_raw_file_without_a_preview_is_developed():
    assert open_picture(io.BytesIO(camera_raw(None)), name="a.dng").image.size == (48, 32)
