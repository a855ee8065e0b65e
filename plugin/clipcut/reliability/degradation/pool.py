"""All the degraded copies that a set of requirements calls for."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from clipcut.errors import InputError, PictureError
from clipcut.reliability.degradation.sampling import Draw, Sampler
from clipcut.reliability.degradation.transformations import Parameters, Transformation, transformation_for
from clipcut.reliability.degradation.vif import Gauge
from clipcut.reliability.inputs.images import Original, digest_of
from clipcut.reliability.journal import Journal
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import TRANSFORMATIONS
from clipcut.reliability.settings import Settings
from clipcut.support import progress
from clipcut.support.arrays import Pixels
from clipcut.support.threads import in_order

_EPSILON_PERCENTILE = 10


class Scale(NamedTuple):
    """A transformation, and the VIF variant that measures it."""

    transformation: str
    vif: str

    @classmethod
    def of(cls, requirement: Requirement) -> "Scale":
        return cls(requirement.transformation, requirement.vif)


class Copy(NamedTuple):
    """Enough to make the same pixels again. Without a scale, it is the original."""

    digest: str
    scale: Scale | None = None
    parameters: Parameters = ()


@dataclass(frozen=True)
class Subject:
    """An image with its draws for each scale and threshold."""

    original: Original
    digest: str
    size: tuple[int, int]
    draws: dict[Scale, dict[float, list[Draw]]]

    @property
    def unchanged(self) -> Copy:
        return Copy(self.digest)

    def copies_within(self, scale: Scale, threshold: float) -> list[Copy]:
        return [Copy(self.digest, scale, draw.parameters) for draw in self.draws[scale][threshold]]

    def changes(self, scale: Scale) -> dict[Copy, float]:
        """Each distinct copy's visual change."""
        draws = (draw for each in self.draws[scale].values() for draw in each)
        return {Copy(self.digest, scale, draw.parameters): draw.change for draw in draws}

    def copies(self) -> list[Copy]:
        return [self.unchanged, *(copy for scale in self.draws for copy in self.changes(scale))]


class Workshop:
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
        self._transformations: dict[Scale, Transformation] = {}

    def make(self, scale: Scale | None, parameters: Parameters) -> Pixels:
        if scale is None:
            return self.pixels
        if scale not in self._transformations:
            self._transformations = {scale: transformation_for(*scale)(self.pixels)}  # one at a time, for memory
        return self._transformations[scale](parameters)


@dataclass(frozen=True)
class Pool:
    subjects: list[Subject]
    epsilons: dict[Scale, float]
    left_out: dict[str, str]
    """Why each other image takes no part."""

    def owners(self) -> dict[Copy, Subject]:
        return {copy: subject for subject in self.subjects for copy in subject.copies()}

    def barely_changed(self, subject: Subject, scale: Scale) -> list[Copy]:
        return subject.copies_within(scale, self.epsilons[scale])


def draw_pool(originals: Sequence[Original], requirements: Sequence[Requirement], settings: Settings) -> Pool:
    thresholds: dict[Scale, set[float]] = defaultdict(set)
    for each in requirements:
        if each.transformation not in TRANSFORMATIONS:
            raise InputError(f"clipcut cannot apply {each.transformation}. It has: {', '.join(TRANSFORMATIONS)}.")
        thresholds[Scale.of(each)].add(each.threshold)
    with closing(Journal("changes", [settings.side])) as journal:
        subjects, left_out = _draw_all("Drawing degraded copies", originals, thresholds, settings, journal)
        epsilons = {}
        for scale in dict.fromkeys(Scale.of(each) for each in requirements if each.kind == "pp"):
            changes = [change for subject in subjects for change in subject.changes(scale).values()]
            usual = float(np.percentile(changes or [0], _EPSILON_PERCENTILE))
            epsilons[scale] = usual if settings.epsilon is None else settings.epsilon
            thresholds[scale].add(epsilons[scale])
        if epsilons:
            usable = [subject.original for subject in subjects]
            subjects, gone = _draw_all("Drawing barely changed copies", usable, thresholds, settings, journal)
            left_out |= gone
    if not subjects:
        name, reason = next(iter(left_out.items()))
        raise InputError(f"None of the {len(left_out):,} images can be measured. The first is {name}: {reason}.")
    return Pool(subjects, epsilons, left_out)


def _draw_all(
    description: str,
    originals: Sequence[Original],
    thresholds: Mapping[Scale, Collection[float]],
    settings: Settings,
    journal: Journal,
) -> tuple[list[Subject], dict[str, str]]:
    def draw(original: Original) -> Subject | str:
        try:
            workshop = Workshop(original)
            draws = {scale: _draw(workshop, scale, each, settings, journal) for scale, each in thresholds.items()}
        except PictureError as error:
            return str(error)
        return Subject(original, workshop.digest, (workshop.pixels.shape[1], workshop.pixels.shape[0]), draws)

    subjects, left_out = [], {}
    with progress.step(description, len(originals)) as advance, closing(in_order(draw, originals)) as drawn:
        for original, found in zip(originals, drawn, strict=True):
            if isinstance(found, Subject):
                subjects.append(found)
            else:
                left_out[str(original.location)] = found
            advance(1)
    return subjects, left_out


def _draw(
    workshop: Workshop, scale: Scale, thresholds: Collection[float], settings: Settings, journal: Journal
) -> dict[float, list[Draw]]:
    key = (workshop.digest, *scale, settings.seed)
    known = {tuple(parameters): change for parameters, change in journal.get(key) or ()}
    count, gauge = len(known), cache(partial(Gauge, workshop.pixels, scale.vif, settings.side))

    def measure(parameters: Parameters) -> float:
        if parameters not in known:
            known[parameters] = gauge().change(workshop.make(scale, parameters))
        return known[parameters]

    # Seeded by content, so that an image gets the same copies in any set.
    random = np.random.default_rng(list(hashlib.sha256(repr(key).encode()).digest()))
    sampler = Sampler(transformation_for(*scale), measure, random, settings.copies)
    draws = {threshold: sampler.accept(threshold) for threshold in sorted(thresholds, reverse=True)}
    if len(known) > count:
        journal.put(key, list(known.items()))
    return draws
