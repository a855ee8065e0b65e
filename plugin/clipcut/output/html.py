"""HTML pages that need nothing from elsewhere, and the pictures in them."""

import base64
import io
import secrets
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader
from PIL import Image

from clipcut.errors import PictureError
from clipcut.media.locations import Location

MISSING = "data:,"  # the page then says that the picture cannot be read


def render(template: str, package: str = "clipcut.output", **data: Any) -> str:
    """Templates come from the folder `page` of `package`, and then from this package's."""
    return _templates(package).get_template(template).render(data, nonce=secrets.token_urlsafe())


@cache
def _templates(package: str) -> Environment:
    folders = [PackageLoader(each, "page") for each in (package, "clipcut.output")]
    return Environment(loader=ChoiceLoader(folders), autoescape=True)


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def row_image(fields: Mapping[str, Any], side: int) -> str:
    """A row's thumbnail as an address that needs no server."""
    try:
        return data_url(thumbnail(Location.of(fields), side), "jpeg")
    except PictureError:
        return MISSING


def thumbnail(location: Location, side: int | None) -> bytes:
    """A JPEG made from the decoded picture, so that no other file's bytes can ever be passed on. None is full size."""
    return as_jpeg(location.picture(side and side // 6).image, side)


def as_jpeg(image: Image.Image, side: int | None = None) -> bytes:
    """Shrinks `image` in place, to fit `side`."""
    if side:
        image.thumbnail((side, side), Image.Resampling.BICUBIC)
    image.save(file := io.BytesIO(), "JPEG", quality=80, comment=b"")
    return file.getvalue()
