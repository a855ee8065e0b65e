"""clipcut's own search as the component: for one prompt, it is a yes-or-no classifier of a whole collection."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from clipcut.encoder import Encoder
from clipcut.encoder.regions import RegionEncoder
from clipcut.errors import InputError
from clipcut.reliability.components.component import Component
from clipcut.reliability.components.predictions import run_component
from clipcut.reliability.degradation.pool import Copy, Degradation, Pool, cache_about_copies
from clipcut.reliability.degradation.study import Study
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.images import originals_at
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import class_key
from clipcut.reliability.settings import DEFAULTS, Settings
from clipcut.reliability.verdicts.bootstrap import Comparison, Part
from clipcut.reliability.verdicts.measurements import Measurements
from clipcut.reliability.verdicts.metrics import ratio
from clipcut.reliability.verdicts.outcome import Outcome
from clipcut.search.membership import Thinning
from clipcut.search.result import finish
from clipcut.search.selection import Selection
from clipcut.searcher import Searcher
from clipcut.store.local.regions import LocalRegions
from clipcut.store.local.store import LocalStore
from clipcut.store.region_rows import REGIONS_A_PICTURE
from clipcut.support.arrays import Bools, Floats
from clipcut.support.threads import cores

_WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)  # as a detection of the whole image, a hit is counted like any other
_MOST_REFITS = 250  # each is a whole search
_LOOKS_LIKE = {
    "fog": "fog|mist|haz",
    "rain": "rain|wet",
    "snow": "snow|winter",
    "dark": "dark|night|dusk|day",
    "brightness": "night|dark|dusk|dawn|day|sun|bright|glare",
    "frost": "snow|ic[ey]|frost|winter|rain|fog|mist|haz[ey]",
    "contrast": "fog|mist|haz[ey]|smog",
    "blur": "fog|mist|haz[ey]|smog|blur",
}


def check_retrieval(
    requirements: Sequence[Requirement],
    searcher: Searcher,
    prompt: str,
    *,
    method: str = "auto",
    filter: str = "",
    annotations: str | PathLike[str] | None = None,
    label: str | None = None,
    settings: Settings = DEFAULTS,
) -> Outcome:
    """Degrade every row's image, and return verdicts on the search for `prompt`: frozen, refitted, and its ranking.

    `requirements` are those of classification, whose thresholds are borrowed. `searcher`, `method` and `filter` make
    the search. `label` is what the `annotations` call a match, by default the prompt. `settings` are as for `check`.
    Raises InputError as `check` does, and what `Searcher.search` raises.
    """
    if any(each.task != "classification" for each in requirements):
        raise InputError("Retrieval borrows the thresholds of classification. Use --task classification.")
    selection, label = searcher.select(filter), label or prompt
    encoder = selection.encoders.for_images()
    (scan,) = selection.scan_each([prompt], method)
    clean = finish(scan, selection.rows, {}, Thinning(), ())
    originals = originals_at(clean, np.flatnonzero(np.isfinite(clean.distances)), settings.group_by)
    if not originals:
        raise InputError("There are no rows to degrade.")
    # A collection holds each image once.
    settings = replace(settings, copies=1, strict=False)
    study = Study.of(
        [one for each in requirements for one in _borrowed(each, label)], originals, {}, annotations, settings
    )
    pool = study.draw()
    truth = [
        [Detection(label, box=_WHOLE_IMAGE)] * any(class_key(one.label) == class_key(label) for one in each)
        for each in study.truth(pool) or ()
    ]
    vectors = _embedded(pool, encoder, clean.cutoff.on_regions, settings.fresh)
    query = np.asarray(clean.cutoff.vector, np.float64)
    found = {copy: [Detection(label, float((each @ query).max()), _WHOLE_IMAGE)] for copy, each in vectors.items()}
    measurements = Measurements(study, pool, found, truth, [1 - clean.cutoff.threshold])
    refits: dict[Requirement, _Refit] = {}

    def compare(requirement: Requirement) -> Comparison:
        comparison = measurements.comparison(requirement)
        if requirement.subtask != "refitted":
            return comparison
        matches = np.array([bool(each) for each in measurements.references[requirement.kind]])
        baseline, refits[requirement] = (
            _Refit(np.array([vectors[copy] for copy in copies]), matches, prompt, method, selection)
            for copies in _collections(pool, requirement)
        )
        return replace(comparison, baseline=baseline, degraded=refits[requirement], most_resamples=_MOST_REFITS)

    outcome = measurements.outcome(f"the search for {prompt!r}", compare)
    notes = [] if clean.ids else [f"The search finds nothing on the clean images. {clean.cutoff.reason}"]
    for at in range(0, len(outcome.parts), 3):
        frozen, refitted, ranking = outcome.parts[at : at + 3]
        notes += _diagnosis(frozen, refitted, ranking, refits[refitted.requirement].fits, prompt)
    return replace(outcome, notes=notes)


def _borrowed(requirement: Requirement, label: str) -> list[Requirement]:
    shared = replace(requirement, task="retrieval", label=label, metric="PR")
    return [replace(shared, subtask="frozen"), replace(shared, subtask="refitted"), replace(shared, metric="AP")]


def _collections(pool: Pool, requirement: Requirement) -> tuple[list[Copy], list[Copy]]:
    """The baseline's and the degraded one. Where an image has no copy, the original keeps the collection's make-up."""
    scale, is_pp = Degradation.of(requirement), requirement.kind == "pp"
    easy = [((is_pp and pool.barely_changed(each, scale)) or [each.unchanged])[0] for each in pool.subjects]
    return easy, [(each.copies_within(scale, requirement.threshold) or [each.unchanged])[0] for each in pool.subjects]


class _Refit:
    """Precision and recall of a search that is fitted anew on each resampled collection."""

    def __init__(self, vectors: Floats, matches: Bools, prompt: str, method: str, clean: Selection) -> None:
        """`vectors` holds each picture's own, and then those of any regions."""
        self._vectors, self._matches, self._prompt, self._method, self._clean = vectors, matches, prompt, method, clean
        self.fits = Counter[str]()

    def __call__(self, weights: Floats) -> Floats:
        return np.array([self._scores(each) for each in weights])

    def _scores(self, weights: Floats) -> Floats:
        rows = np.repeat(np.arange(len(weights)), weights.astype(np.intp))
        vectors = self._vectors[rows]
        regions = LocalRegions.from_vectors(vectors[:, 1:]) if vectors.shape[1] > 1 else None
        pictures = LocalStore.from_vectors(vectors[:, 0]).select()
        (scan,) = replace(self._clean, rows=pictures, load_regions=lambda: regions).scan_each(
            [self._prompt], self._method
        )
        is_single = getattr(scan.cutoff.fit, "used", None) == "one_gaussian"
        self.fits["fell back to one Gaussian" if is_single else f"were {scan.cutoff.status}"] += 1
        hits, matches = scan.within_cutoffs, self._matches[rows]
        return ratio(np.full(2, float((hits & matches).sum())), np.array([hits.sum(), matches.sum()], np.float64))


class _ImageTower(Component):
    """It gives each picture's own vector, and then those of any regions."""

    def __init__(self, encoder: Encoder, with_regions: bool) -> None:
        self.name, self._tower = str(encoder.name), encoder.image_tower
        self._regions = RegionEncoder(self._tower, REGIONS_A_PICTURE) if with_regions else None
        self.batch_size = self._tower.batch_size * cores()

    def prepare(self, image: Image.Image) -> Any:
        return (self._regions or self._tower).prepare(image)

    def predict(self, batch: list[Any]) -> Sequence[Any]:
        if not self._regions:
            return list(self._tower.encode(batch)[:, None])
        return [
            np.vstack([each.vector, np.resize(each.vectors, (REGIONS_A_PICTURE, len(each.vector)))], dtype=np.float32)
            for each in self._regions.encode(batch)
        ]


def _embedded(pool: Pool, encoder: Encoder, with_regions: bool, fresh: bool) -> dict[Copy, Floats]:
    owners, count = pool.owners(), 1 + REGIONS_A_PICTURE * with_regions
    with closing(cache_about_copies("vectors", [encoder.identity, encoder.name.preprocessing, count])) as cached:
        saved = ((copy, None if fresh else cached.get(copy)) for copy in owners)
        vectors = {copy: np.frombuffer(data, np.float32).reshape(count, -1) for copy, data in saved if data}
        if missing := [copy for copy in owners if copy not in vectors]:
            for copy, vector in run_component("Embedding", missing, owners, _ImageTower(encoder, with_regions)):
                cached.put(copy, vector.tobytes())
                vectors[copy] = vector
    return vectors


def _diagnosis(frozen: Part, refitted: Part, ranking: Part, fits: Counter[str], prompt: str) -> Iterator[str]:
    name = ranking.requirement.transformation
    if ranking.verdict == "violated":
        yield f"Under {name}, the ranking gets worse: the embedding model is at fault, and not the cutoff."
    elif ranking.verdict == "satisfied" and refitted.verdict == "violated":
        yield f"Under {name}, the ranking holds and the refitted cutoff fails: the cutoff is at fault."
    elif (ranking.verdict, refitted.verdict, frozen.verdict) == ("satisfied", "satisfied", "violated"):
        yield f"Under {name}, only the frozen cutoff fails: the distances merely shifted."
    shares = ", ".join(f"{count / fits.total():.0%} {what}" for what, count in fits.most_common())
    yield f"Of the refits under {name}, {shares}."
    if name in _LOOKS_LIKE and re.search(rf"\b({_LOOKS_LIKE[name]})", prompt, re.IGNORECASE):
        yield f"Warning: {name} can change the right answer to {prompt!r}, so a drop may not be a fault."
