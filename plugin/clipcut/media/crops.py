"""A part of a picture, as an example to search for."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from clipcut.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
"""x0, y0, x1 and y1, as fractions of the upright picture."""


@dataclass(frozen=True)
class Crop:
    """The `box` (x0, y0, x1, y1) of an `image`, a path or a PIL image, in fractions of the upright picture.

    As a query, it finds more of the object in the box. Raises InputError for a box that is empty or out of range.
    """

    image: "str | PathLike[str] | Image"
    box: Box

    def __post_init__(self) -> None:
        try:
            x0, y0, x1, y1 = map(float, self.box)
        except (TypeError, ValueError):
            raise InputError(f"A box is four numbers, x0, y0, x1 and y1, not {self.box!r}.") from None
        if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
            raise InputError(
                f"The box {self.box!r} must be x0, y0, x1 and y1 as fractions of the picture, not pixels: from 0 to 1, "
                "with x0 < x1 and y0 < y1."
            )
        object.__setattr__(self, "box", (x0, y0, x1, y1))
