"""Each transformation by its name."""

from clipcut.reliability.degradation.transformations import (
    Blur,
    Brightness,
    Contrast,
    EvenFrost,
    Frost,
    Jpeg,
    Noise,
    Transformation,
)
from clipcut.reliability.degradation.weather import Dark, Fog, Rain, Snow

_BY_NAME: dict[str, type[Transformation]] = {
    each.__name__.lower(): each for each in (Brightness, Frost, Contrast, Noise, Blur, Jpeg, Fog, Rain, Snow, Dark)
}


def transformation_for(name: str, vif: str) -> type[Transformation]:
    """As in the experiment that was measured on this variant."""
    return EvenFrost if (name, vif) == ("frost", "wavelet") else _BY_NAME[name]
