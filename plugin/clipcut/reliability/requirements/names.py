"""The words that requirements are made of, however users spell them."""

import re
from collections.abc import Collection
from functools import lru_cache

from clipcut.errors import InputError
from clipcut.support.text import normalised

KINDS = ("cp", "pp")
VARIANTS = ("pixel", "wavelet")
SUBTASKS: dict[str, tuple[str, ...]] = {
    "classification": (),
    "detection": ("L", "C|L"),
    "segmentation": ("L", "C|L", "S|C,L"),
}
WEATHERS = ("fog", "rain", "snow", "dark")
TRANSFORMATIONS = ("brightness", "frost", "contrast", "noise", "blur", "jpeg", *WEATHERS)
_LONG_NAMES = {
    "darkness": "dark",
    "gaussian_noise": "noise",
    "defocus_blur": "blur",
    "jpeg_compression": "jpeg",
    "rgb": "rgb_shift",
    "color_jitter": "colour_jitter",
}


@lru_cache(maxsize=4096)
def class_key(label: str) -> str:
    """Equal for "tv/monitor", "TV monitor" and "tvmonitor"."""
    return re.sub("[ /-]", "", normalised(label))


@lru_cache(maxsize=256)
def transformation_name(text: str) -> str:
    name = re.sub("[ -]+", "_", normalised(text))
    return _LONG_NAMES.get(name, name)


def chosen_from(choices: Collection[str], text: str, what: str) -> str:
    for choice in choices:
        if class_key(choice) == class_key(text):
            return choice
    raise InputError(f"{what} must be one of {', '.join(map(repr, choices))}, not {text!r}.")
