"""A component's answers on a pool, arranged as each requirement reads them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from clipcut.reliability.components.predictions import Found
from clipcut.reliability.degradation.pool import Copy, Degradation, Pool
from clipcut.reliability.degradation.study import Study
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.sequences import groups_of
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.verdicts.bootstrap import Comparison, judge
from clipcut.reliability.verdicts.outcome import Curve, Example, Outcome, Shortfall
from clipcut.reliability.verdicts.scoring import PairScorer
from clipcut.support import progress

_BINS, _EXAMPLES = 10, 6


class Measurements:
    """Precision and recall are taken at `scores`, the lowest first."""

    def __init__(
        self, study: Study, pool: Pool, found: Found, truth: list[list[Detection]] | None, scores: Sequence[float]
    ) -> None:
        self._study, self._pool, self._found, self._scores = study, pool, found, scores
        own = [[one for one in found[subject.unchanged] if one.score >= scores[0]] for subject in pool.subjects]
        self.references = {"pp": own, "cp": truth or []}
        originals, outlines = [each.original for each in pool.subjects], [each.outline for each in pool.subjects]
        groups = [each.group for each in originals] if study.settings.group_by else groups_of(originals, outlines)
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._sides = cache(self._both_sides)

    def comparison(self, requirement: Requirement) -> Comparison:
        scale, is_pp = Degradation.of(requirement), requirement.kind == "pp"
        baseline, degraded = self._sides(requirement.kind, scale, requirement.threshold)
        return Comparison(
            requirement,
            degraded.names(requirement),
            baseline.measure(requirement),
            degraded.measure(requirement),
            np.where(degraded.sizes > 0, self._groups, -1),
            round(degraded.references(requirement).sum()),
            self._pool.epsilons[scale] if is_pp else None,
            int((baseline.sizes > 0).sum()) if is_pp else None,
        )

    def outcome(self, component: str, compare: Callable[[Requirement], Comparison] | None = None) -> Outcome:
        requirements, settings, pool = self._study.requirements, self._study.settings, self._pool
        with progress.step("Resampling", len(requirements) * settings.resamples) as advance:
            comparisons = map(compare or self.comparison, requirements)
            parts = [judge(each, settings, len(requirements), advance) for each in comparisons]
        # The last requirement of a run of `generate` is on the whole task.
        wholes = {(each.kind, Degradation.of(each)): each for each in requirements}.values()
        with progress.step("Finding the worst pairs"):
            return Outcome(
                component=component,
                settings=settings,
                parts=parts,
                images=len(pool.subjects),
                sources=int(self._groups.max()) + 1,
                epsilons={scale.transformation: value for scale, value in pool.epsilons.items()},
                left_out=pool.left_out,
                shortfalls=list(self._shortfalls()),
                curves=[curve for whole in wholes for curve in self._curves(whole.kind, Degradation.of(whole))],
                worst=[example for whole in wholes for example in self._worst(whole)],
            )

    def _both_sides(self, kind: str, scale: Degradation, threshold: float) -> tuple[PairScorer, PairScorer]:
        subjects = self._pool.subjects
        within = [subject.copies_within(scale, threshold) for subject in subjects]
        easy = [
            [] if not copies else [each.unchanged] if kind == "cp" else self._pool.barely_changed(each, scale)
            for each, copies in zip(subjects, within, strict=True)
        ]
        return self._side(kind, easy), self._side(kind, within)

    def _side(self, kind: str, copies: Sequence[Sequence[Copy]]) -> PairScorer:
        by_image = zip(copies, self.references[kind], strict=True)
        pairs = [[(self._found[copy], reference) for copy in each] for each, reference in by_image]
        return PairScorer(pairs, self._study.classes, self._scores)

    def _shortfalls(self) -> Iterator[Shortfall]:
        for scale, thresholds in self._pool.subjects[0].draws.items():
            for threshold in thresholds:
                if names := [str(s.original.location) for s in self._pool.subjects if not s.draws[scale][threshold]]:
                    yield Shortfall(scale.transformation, threshold, names)

    def _curves(self, kind: str, scale: Degradation) -> Iterator[Curve]:
        binned = [
            {copy: max(1, math.ceil(change * _BINS)) for copy, change in subject.changes(scale).items()}
            for subject in self._pool.subjects
        ]
        sides = {
            (edge - 0.5) / _BINS: self._side(kind, [[copy for copy in each if each[copy] == edge] for each in binned])
            for edge in sorted({edge for each in binned for edge in each.values()})
        }
        own = [each for each in self._study.requirements if (each.kind, Degradation.of(each)) == (kind, scale)]
        # A refitted cutoff belongs to a whole collection, so it has no value in one bin.
        loosest = {(each.label, each.subtask, each.metric): each for each in own[::-1] if each.subtask != "refitted"}
        for requirement in reversed(loosest.values()) if sides else ():
            everyone = np.ones((1, len(binned)))
            values = np.concatenate([side.measure(requirement)(everyone) for side in sides.values()])
            names = next(iter(sides.values())).names(requirement)[:2]
            copies = [int(side.sizes.sum()) for side in sides.values()]
            yield Curve(requirement, list(sides), copies, dict(zip(names, values.T.tolist(), strict=False)))

    def _worst(self, whole: Requirement) -> list[Example]:
        """The copies that add most errors to the original's, and among equals the least changed."""
        scale, subjects = Degradation.of(whole), self._pool.subjects
        changes = [subject.changes(scale) for subject in subjects]
        added = iter(self._side(whole.kind, [list(each) for each in changes]).errors(whole))
        own = self._side(whole.kind, [[subject.unchanged] for subject in subjects]).errors(whole)
        examples = []
        for subject, copies, reference, base in zip(subjects, changes, self.references[whole.kind], own, strict=True):
            ranked = [(int(next(added) - base), -change, copy) for copy, change in copies.items()]
            errors, _, copy = max(ranked, default=(0, 0.0, subject.unchanged))
            if errors > 0:
                found = [each for each in self._found[copy] if each.score >= self._scores[0]]
                examples.append(Example(whole, subject.original, copy, copies[copy], errors, reference, found))
        return sorted(examples, key=lambda each: (-each.errors, each.change))[:_EXAMPLES]
