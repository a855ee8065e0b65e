"""From both sides of a requirement to a verdict, by a paired bootstrap over source images."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.settings import Settings
from clipcut.reliability.verdicts.scoring import Measure
from clipcut.support.arrays import Floats, Ints
from clipcut.support.progress import Advance

Verdict = Literal["satisfied", "violated", "inconclusive", "vacuous"]

MIN_REFERENCES, MIN_GROUPS = 30, 10
_ERROR_RATE = 0.05
_CLEARLY_CHANGED = 0.3  # copies with more visual change than this are no fair baseline
_WEIGHTS_AT_ONCE = 200_000
_ROUNDING = 12  # decimals; without it, a component that never changes could miss a margin of 0
_DEGRADED_BASELINE = (
    "Stronger degradation costs little more than the mildest, but the mildest is already strong, and the answers "
    "differ from those on the originals. Check with --kind cp and --annotations."
)


@dataclass(frozen=True)
class Part:
    """`distance` is the largest drop from `baseline` to `degraded`, and `lower` and `upper` are its bounds.

    All three are None where the metric is undefined.
    """

    requirement: Requirement
    verdict: Verdict
    distance: float | None
    lower: float | None
    upper: float | None
    margin: float
    baseline: Mapping[str, float | None]
    degraded: Mapping[str, float | None]
    images: int
    references: int
    reason: str

    def document(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "requirement"}
        return self.requirement.document() | own


@dataclass(frozen=True)
class Comparison:
    """`groups` numbers each image's group, and is -1 for an image that has no copy within the threshold."""

    requirement: Requirement
    names: Sequence[str]
    baseline: Measure
    degraded: Measure
    groups: Ints
    references: int
    epsilon: float | None = None
    baseline_images: int | None = None
    most_resamples: int | None = None
    """For a measure that is slow."""


def judge(comparison: Comparison, settings: Settings, parts: int, advance: Advance) -> Part:
    """The lower bound is corrected for the number of `parts`, since any one of them can fail the whole."""
    used = comparison.groups >= 0
    before, after = (measure(used[None] * 1.0)[0] for measure in (comparison.baseline, comparison.degraded))
    defined = np.isfinite(before - after)
    distance = lower = upper = None
    is_baseline_too_kind = False
    if defined.any():
        resampled = []
        count = min(settings.resamples, comparison.most_resamples or settings.resamples)
        for weights in _resamples(comparison.groups, count, settings.seed):
            resampled.append([measure(weights)[:, defined] for measure in (comparison.baseline, comparison.degraded)])
            advance(len(weights) * settings.resamples / count)
        baselines, degradeds = np.concatenate(resampled, axis=1)
        drops, rate = baselines - degradeds, _ERROR_RATE / (parts * defined.sum())
        distance = round(float((before - after)[defined].max()), _ROUNDING)
        # A resample in which the metric is undefined counts against either claim.
        lower = round(float(np.quantile(np.nan_to_num(drops, nan=-1), rate, axis=0, method="lower").max()), _ROUNDING)
        upper = _upper_bound(drops)
        # On the originals a model agrees with itself fully, so the drop from them is 1 less the metric.
        is_baseline_degraded = settings.epsilon is None and (comparison.epsilon or 0) > _CLEARLY_CHANGED
        is_baseline_too_kind = is_baseline_degraded and _upper_bound(1 - degradeds) > settings.margin
    else:
        advance(settings.resamples)
    verdict, reason = _decide(comparison, lower, upper, settings.margin)
    if verdict == "satisfied" and is_baseline_too_kind:
        verdict, reason = "inconclusive", _DEGRADED_BASELINE
    baseline, degraded = (
        {name: None if np.isnan(value) else float(value) for name, value in zip(comparison.names, values, strict=True)}
        for values in (before, after)
    )
    counts = int(used.sum()), comparison.references
    return Part(
        comparison.requirement, verdict, distance, lower, upper, settings.margin, baseline, degraded, *counts, reason
    )


def conjunction(parts: Sequence[Part]) -> Verdict:
    verdicts = {part.verdict for part in parts}
    return "violated" if "violated" in verdicts else "satisfied" if verdicts == {"satisfied"} else "inconclusive"


def _upper_bound(drops: Floats) -> float:
    """Of the largest drop in a resample."""
    worst = np.nan_to_num(drops, nan=1).max(axis=1)
    return round(float(np.quantile(worst, 1 - _ERROR_RATE, method="higher")), _ROUNDING)


def _decide(comparison: Comparison, lower: float | None, upper: float | None, margin: float) -> tuple[Verdict, str]:
    requirement, groups = comparison.requirement, comparison.groups[comparison.groups >= 0]
    counted, what = comparison.references, "objects to find"
    if requirement.metric == "accuracy":
        counted, what = len(groups), "images"
    if not len(groups):
        return "inconclusive", "No image has a copy within the threshold."
    if comparison.epsilon is not None and comparison.epsilon >= requirement.threshold:
        return (
            "vacuous",
            f"The baseline's copies are changed by up to {comparison.epsilon:.2f}, which is as much as the threshold "
            "allows, so there is nothing to compare.",
        )
    if not comparison.references:
        source = "On the originals, the model finds" if requirement.kind == "pp" else "The annotations have"
        return "inconclusive", f"{source} no {requirement.label or 'object of one of the classes'}."
    if counted < MIN_REFERENCES:
        return "inconclusive", _too_few(what, counted, MIN_REFERENCES)
    if (independent := len(np.unique(groups))) < MIN_GROUPS:
        return "inconclusive", _too_few("independent images or drives", independent, MIN_GROUPS)
    if (easy := comparison.baseline_images) is not None and easy < MIN_GROUPS:
        return "inconclusive", _too_few("images with a copy that is mild enough for the baseline", easy, MIN_GROUPS)
    if lower is None or upper is None:
        return "inconclusive", "The model found nothing that this step could be scored on."
    if upper <= margin and comparison.references < MIN_GROUPS:  # accuracy would hide the loss of them all
        return "inconclusive", _too_few(f"images of {requirement.label}", comparison.references, MIN_GROUPS)
    if upper <= margin:
        return "satisfied", ""
    if lower > margin:
        return "violated", ""
    return "inconclusive", "The true drop may be smaller or larger than the margin. More images would tell."


def _too_few(what: str, count: int, needed: int) -> str:
    return f"Too few {what}: {count}, where a verdict needs {needed}."


def _resamples(groups: Ints, count: int, seed: int) -> Iterator[Floats]:
    """How often each image is drawn, a few resamples at a time."""
    random, used = np.random.default_rng(seed), groups >= 0
    distinct, place = np.unique(groups[used], return_inverse=True)
    step = min(50, max(1, _WEIGHTS_AT_ONCE // len(groups)))
    for done in range(0, count, step):
        weights = np.zeros((min(step, count - done), len(groups)))
        for row in weights:
            row[used] = np.bincount(random.integers(len(distinct), size=len(distinct)), minlength=len(distinct))[place]
        yield weights
