import colorsys
import math
from functools import cache

import numpy as np
import pytest
import sewar
from PIL import Image
from planted import texture
from scipy import ndimage

from clipcut.demo.scenes import draw_scene
from clipcut.errors import InputError, PictureError
from clipcut.reliability import generate, visual_change
from clipcut.reliability.degradation.registry import transformation_for
from clipcut.reliability.degradation.sampling import Sampler
from clipcut.reliability.degradation.transformations import Blur, Brightness, Contrast, Frost, Noise
from clipcut.reliability.degradation.vif import PixelVif, VifMeter, WaveletVif
from clipcut.reliability.requirements.names import TRANSFORMATIONS, WEATHERS

LUMA = [0.299, 0.587, 0.114]


def degraded(name, original, seed=0):
    kind = transformation_for(name, "pixel")
    return kind(original)(tuple(kind.propose(np.random.default_rng(seed), 1)[0]))


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_pixel_vif_agrees_with_sewar(name):
    original = texture(23, height=41 if name == "jpeg" else 90).copy()
    original[:25, :30] = 200  # flat windows take their own branch
    copy = degraded(name, original)
    expected = sewar.vifp(original @ LUMA, copy @ LUMA, sigma_nsq=0.4)
    assert PixelVif(original @ LUMA).fidelity(copy @ LUMA) == pytest.approx(expected, abs=1e-9)
    assert visual_change(original, copy) == pytest.approx(max(0, 1 - expected), abs=1e-5)


def plain_wavelet_vif(original, copy):
    """Block by block, on pyrtools' own pyramid."""
    from pyrtools.pyramids import SteerablePyramidSpace

    first, second = (SteerablePyramidSpace(each, height=4, order=5).pyr_coeffs for each in (original, copy))
    kept = whole = 0
    for level, size in enumerate((17, 9, 5, 3)):
        for orientation in (0, 3):
            x, y = first[level, orientation], second[level, orientation]
            rows, columns, border = len(x) // 3, x.shape[1] // 3, math.ceil((size - 1) / 6)
            patches = [x[r : r + 3, c : c + 3].ravel() for r in range(3 * rows - 2) for c in range(3 * columns - 2)]
            covariance = np.cov(np.transpose(patches), bias=True)
            inverse, eigenvalues = np.linalg.pinv(covariance), np.linalg.eigvalsh(covariance)
            for r in range(3 * border + 1, 3 * (rows - border), 3):
                for c in range(3 * border + 1, 3 * (columns - border), 3):
                    window = np.s_[r - size // 2 : r + size // 2 + 1, c - size // 2 : c + size // 2 + 1]
                    (own, shared), (_, other) = np.cov(x[window].ravel(), y[window].ravel(), bias=True)
                    gain, block = max(0, shared / own), x[r - 1 : r + 2, c - 1 : c + 2].ravel()
                    energies = block @ inverse @ block / 9 * eigenvalues
                    kept += np.log1p(gain**2 * energies / (other - gain * shared + 0.4)).sum()
                    whole += np.log1p(energies / 0.4).sum()
    return kept / whole


@pytest.mark.parametrize("name", ["frost", "blur"])
def test_wavelet_vif_agrees_with_the_definition_on_pyrtools(name):
    original, copy = texture(21, height=77) @ LUMA, degraded(name, texture(21, height=77)) @ LUMA
    assert WaveletVif(original).fidelity(copy) == pytest.approx(plain_wavelet_vif(original, copy), abs=1e-6)


@pytest.mark.parametrize(("vif", "side"), [("pixel", 41), ("wavelet", 65)])
def test_the_edges_of_what_can_be_measured(vif, side):
    smallest = texture(0)[:side, :side]
    assert visual_change(smallest, smallest, vif) == pytest.approx(0, abs=1e-6)
    with pytest.raises(PictureError, match=f"needs {side} pixels"):
        visual_change(smallest[1:], smallest[1:], vif)
    with pytest.raises(PictureError, match="flat"):
        visual_change(smallest * 0 + 77, smallest, vif)


def test_a_large_image_is_measured_at_the_size_that_people_saw():
    large = np.asarray(Image.fromarray(texture(0)).resize((1500, 1000)))
    noisy = Noise(large)((0.08, 1))
    assert visual_change(large, noisy) < visual_change(large, noisy, side=None) - 0.1


def test_the_transformations_follow_their_definitions():
    original = texture(3).copy()
    original[0, 0] = 0
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in original[0] / 255]
    brighter = [colorsys.hsv_to_rgb(h, s, min(1, v + 0.3)) for h, s, v in hsv]
    np.testing.assert_allclose(Brightness(original)((0.3,))[0], np.multiply(brighter, 255), atol=0.501)
    means = original.mean(axis=(0, 1))
    np.testing.assert_allclose(Contrast(original)((0.3,)), means + 0.3 * (original - means), atol=0.501)
    assert np.std(Noise(original * 0 + 128)((0.1, 5))) == pytest.approx(25.5, rel=0.03)
    frost = Frost(original * 0)((0.5, 1, 2))
    np.testing.assert_allclose(Frost(original)((0.4, 0.5, 2)), 0.4 * original + 0.5 * frost, atol=0.501)
    disc = np.hypot(*np.mgrid[-6:7, -6:7]) <= 4
    kernel = ndimage.gaussian_filter(disc / disc.sum(), 1 / 3, radius=1)[..., None]
    np.testing.assert_allclose(
        Blur(original)((4,)), ndimage.correlate(1.0 * original, kernel, mode="mirror"), atol=0.51
    )


@pytest.mark.parametrize("weather", ["fog", "night"])
@pytest.mark.parametrize(("name", "vif"), [*((name, "pixel") for name in TRANSFORMATIONS), ("frost", "wavelet")])
def test_the_sampler_accepts_what_plain_rejection_does_and_measures_less(name, vif, weather):
    original = np.asarray(draw_scene(weather, 1).resize((120, 80)))
    kind, meter = transformation_for(name, vif), VifMeter(original, vif, None)
    make = kind(original)
    measure = cache(lambda parameters: meter.change(make(parameters)))
    proposals = [tuple(each) for each in kind.propose(np.random.default_rng(1), 300).tolist()]
    changes = np.array([measure(each) for each in proposals])
    thresholds = np.quantile(changes, [0.6, 0.2, 0.03]).tolist()

    measure.cache_clear()
    sampler = Sampler(kind, measure, np.random.default_rng(1), copies=6)
    for threshold in thresholds:
        plain = np.flatnonzero(changes <= threshold)[:6]
        assert [draw.parameters for draw in sampler.accept(threshold)] == [proposals[at] for at in plain]
    assert measure.cache_info().misses < plain[-1]


def test_an_unreachable_threshold_is_given_up_quickly():
    measure = cache(lambda parameters: 0.5 + parameters[0] / 20)
    assert Sampler(Blur, measure, np.random.default_rng(0), copies=3).accept(0.2) == []
    assert measure.cache_info().misses < 20


@pytest.mark.parametrize("name", WEATHERS)
def test_weather_grows_from_nothing_and_needs_the_users_threshold(name):
    original = np.asarray(draw_scene("sunny day", 1))
    make = transformation_for(name, "pixel")(original)
    changes = [visual_change(original, make((strength, 2))) for strength in (0, 0.1, 0.4, 1)]
    assert changes == sorted(changes) and changes[0] < 1e-3 and changes[-1] > 0.7
    assert np.array_equal(make((0.4, 2)), make((0.4, 2))) and not np.array_equal(make((0.4, 2)), make((0.4, 3)))
    with pytest.raises(InputError, match=f"no published threshold for {name}. Give your own"):
        generate("detection", name, "car")
    assert {(each.threshold, each.origin) for each in generate("detection", name, "car", thresholds=0.5)} == {
        (0.5, "your own")
    }
