"""All the degraded copies that a set of requirements calls for."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import PIL

from clipcut.errors import InputError, PictureError
from clipcut.reliability.degradation.registry import transformation_for
from clipcut.reliability.degradation.sampling import Draw, Sampler
from clipcut.reliability.degradation.transformations import Parameters, Transformation
from clipcut.reliability.degradation.vif import VifMeter
from clipcut.reliability.inputs.images import Original, digest_of
from clipcut.reliability.inputs.sequences import outline_of
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import TRANSFORMATIONS
from clipcut.reliability.settings import Settings
from clipcut.support import progress
from clipcut.support.arrays import Floats, Pixels
from clipcut.support.cache import KeyValues
from clipcut.support.threads import in_order
from clipcut.support.version import __version__

_EPSILON_PERCENTILE = 10


class Degradation(NamedTuple):
    """A transformation, and the VIF variant that measures it."""

    transformation: str
    vif: str

    @classmethod
    def of(cls, requirement: Requirement) -> "Degradation":
        return cls(requirement.transformation, requirement.vif)


class Copy(NamedTuple):
    """Enough to make the same pixels again. Without a scale, it is the original."""

    digest: str
    scale: Degradation | None = None
    parameters: Parameters = ()


@dataclass(frozen=True)
class DrawnImage:
    """An image with its draws for each scale and threshold."""

    original: Original
    digest: str
    size: tuple[int, int]
    draws: dict[Degradation, dict[float, list[Draw]]]
    outline: Floats = field(compare=False)

    @property
    def unchanged(self) -> Copy:
        return Copy(self.digest)

    def copies_within(self, scale: Degradation, threshold: float) -> list[Copy]:
        return [Copy(self.digest, scale, draw.parameters) for draw in self.draws[scale][threshold]]

    def changes(self, scale: Degradation) -> dict[Copy, float]:
        """Each distinct copy's visual change."""
        draws = (draw for each in self.draws[scale].values() for draw in each)
        return {Copy(self.digest, scale, draw.parameters): draw.change for draw in draws}

    def copies(self) -> list[Copy]:
        return [self.unchanged, *(copy for scale in self.draws for copy in self.changes(scale))]


class Degrader:
    """Makes one subject's copies."""

    def __init__(self, original: Original, digest: str | None = None) -> None:
        try:
            self.pixels = original.pixels()
        except PictureError as error:
            if digest is None:
                raise
            raise InputError(f"{original.location} cannot be read any more: {error}. Run the check again.") from error
        self.digest = digest_of(self.pixels)
        if digest not in (None, self.digest):
            raise InputError(f"{original.location} changed during the check. Run it again.")
        self._transformations: dict[Degradation, Transformation] = {}

    def make(self, scale: Degradation | None, parameters: Parameters) -> Pixels:
        if scale is None:
            return self.pixels
        if scale not in self._transformations:
            self._transformations = {scale: transformation_for(*scale)(self.pixels)}  # one at a time, for memory
        return self._transformations[scale](parameters)


@dataclass(frozen=True)
class Pool:
    subjects: list[DrawnImage]
    epsilons: dict[Degradation, float]
    left_out: dict[str, str]
    """Why each other image takes no part."""

    def owners(self) -> dict[Copy, DrawnImage]:
        return {copy: subject for subject in self.subjects for copy in subject.copies()}

    def barely_changed(self, subject: DrawnImage, scale: Degradation) -> list[Copy]:
        return subject.copies_within(scale, self.epsilons[scale])


def cache_about_copies(kind: str, identity: object) -> KeyValues:
    """Another release of clipcut or of Pillow may make other pixels from a copy's parameters."""
    return KeyValues(kind, identity and [__version__, PIL.__version__, identity])


def draw_pool(originals: Sequence[Original], requirements: Sequence[Requirement], settings: Settings) -> Pool:
    thresholds: dict[Degradation, set[float]] = defaultdict(set)
    for each in requirements:
        if each.transformation not in TRANSFORMATIONS:
            raise InputError(f"clipcut cannot apply {each.transformation}. It has: {', '.join(TRANSFORMATIONS)}.")
        thresholds[Degradation.of(each)].add(each.threshold)
    with closing(cache_about_copies("changes", [settings.side])) as cached:
        subjects, left_out = _draw_all("Drawing degraded copies", originals, thresholds, settings, cached, {})
        epsilons = {}
        for scale in dict.fromkeys(Degradation.of(each) for each in requirements if each.kind == "pp"):
            changes = [change for subject in subjects for change in subject.changes(scale).values()]
            usual = float(np.percentile(changes or [0], _EPSILON_PERCENTILE))
            epsilons[scale] = usual if settings.epsilon is None else settings.epsilon
            thresholds[scale].add(epsilons[scale])
        if epsilons:
            usable = [subject.original for subject in subjects]
            outlines = {subject.digest: subject.outline for subject in subjects}
            subjects, gone = _draw_all("Drawing barely changed copies", usable, thresholds, settings, cached, outlines)
            left_out |= gone
    if not subjects:
        name, reason = next(iter(left_out.items()))
        raise InputError(f"None of the {len(left_out):,} images can be measured. The first is {name}: {reason}.")
    return Pool(subjects, epsilons, left_out)


def _draw_all(
    description: str,
    originals: Sequence[Original],
    thresholds: Mapping[Degradation, Collection[float]],
    settings: Settings,
    cached: KeyValues,
    known_outlines: Mapping[str, Floats],
) -> tuple[list[DrawnImage], dict[str, str]]:
    def draw(original: Original) -> DrawnImage | str:
        try:
            degrader = Degrader(original)
            draws = {scale: _draw(degrader, scale, each, settings, cached) for scale, each in thresholds.items()}
        except PictureError as error:
            return str(error)
        height, width = degrader.pixels.shape[:2]
        outline = known_outlines[degrader.digest] if degrader.digest in known_outlines else outline_of(degrader.pixels)
        return DrawnImage(original, degrader.digest, (width, height), draws, outline)

    subjects, left_out = [], {}
    with progress.step(description, len(originals)) as advance, closing(in_order(draw, originals)) as drawn:
        for original, found in zip(originals, drawn, strict=True):
            if isinstance(found, DrawnImage):
                subjects.append(found)
            else:
                left_out[str(original.location)] = found
            advance(1)
    return subjects, left_out


def _draw(
    degrader: Degrader, scale: Degradation, thresholds: Collection[float], settings: Settings, cached: KeyValues
) -> dict[float, list[Draw]]:
    key = (degrader.digest, *scale, settings.seed)
    known = {tuple(parameters): change for parameters, change in json.loads(cached.get(key) or "[]")}
    count, meter = len(known), cache(partial(VifMeter, degrader.pixels, scale.vif, settings.side))

    def measure(parameters: Parameters) -> float:
        if parameters not in known:
            known[parameters] = meter().change(degrader.make(scale, parameters))
        return known[parameters]

    # Seeded by content, so that an image gets the same copies in any set.
    random = np.random.default_rng(list(hashlib.sha256(repr(key).encode()).digest()))
    sampler = Sampler(transformation_for(*scale), measure, random, settings.copies)
    draws = {threshold: sampler.accept(threshold) for threshold in sorted(thresholds, reverse=True)}
    if len(known) > count:
        cached.put(key, json.dumps(list(known.items())).encode())
    return draws
