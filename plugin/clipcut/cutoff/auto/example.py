"""`auto` for example images, or their vectors. docs/methods.md explains it."""

from dataclasses import replace

import numpy as np

from clipcut.cutoff.auto.assessment import Assessment
from clipcut.cutoff.auto.copies import COPY_DISTANCE, without_crowds
from clipcut.cutoff.auto.feedback import blend, towards_group
from clipcut.cutoff.auto.shape import shape_cutoff
from clipcut.cutoff.auto.signs import Subject, can_read
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.ranking import Plan, Ranking, WeightedSample
from clipcut.cutoff.result import Cutoff
from clipcut.support.arrays import Floats, unit

TRUST_IN_NEIGHBOURS = 0.85
WORD_SHARE = 0.7
_RIVALS = 128


class ExampleQuery:
    """`examples` holds unit vectors, shape (examples, dimension). `words` is None where the model is not known."""

    def __init__(self, examples: Floats, words: Vocabulary | None, are_crops: bool = False) -> None:
        self._are_crops = are_crops  # a crop is like no row, even where the collection holds its picture
        self.vector, self._examples, self._words = unit(examples.mean(axis=0)), examples, words

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        if not can_read(counted := without_crowds(ranking)):
            return Plan(self.vector, lambda _: shape_cutoff(ranking.distances, prefer))
        subject, vector = self.read(counted)
        assert counted.sample is not None
        has_own_row = (counted.sample.vectors @ self._examples.T).max() >= 1 - COPY_DISTANCE
        name = "the examples" if len(self._examples) > 1 else "the example"

        def finish(by_row: Floats) -> Cutoff:
            if not can_read(again := counted.turned(vector, by_row)):
                return shape_cutoff(again.distances, prefer)
            assessment = Assessment.of("example", again, subject)
            # An example is given because there are more like it. Only a stranger to the collection is in doubt.
            is_at_home = has_own_row or self._are_crops or not assessment.is_better_empty()
            return replace(assessment, expects_matches=bool(is_at_home)).cutoff(by_row, prefer, name)

        return Plan(vector, finish)

    def read(self, ranking: Ranking) -> tuple[Subject, Floats]:
        """What sets the example apart from the average row, and the vector that ranks rows by that."""
        sample = ranking.sample
        assert sample is not None
        offsets = np.nan_to_num(unit(np.r_[[self.vector], sample.vectors] - sample.mean))
        contrast = offsets[0] if offsets[0].any() else self.vector
        if self._words:  # one picture has many traits, and those that have a name are the likelier to be meant
            contrast = blend(sample, contrast, self._words.describing(contrast), WORD_SHARE)
        some = np.linspace(0, len(sample.vectors) - 1, _RIVALS).astype(np.intp)
        traits = (np.log(len(self._examples)), bool(self._words), *_strangeness(self._examples, sample))
        subject = Subject(contrast, offsets[1:][some], self.vector, sample.vectors[some], traits)
        return subject, towards_group(sample, contrast, TRUST_IN_NEIGHBOURS)


def _strangeness(examples: Floats, sample: WeightedSample) -> tuple[float, ...]:
    """How far the examples are from their nearest rows and from all, against how far the rows are from each other."""
    between, own = np.sort(1 - sample.similarities[::4], axis=1), np.sort(1 - examples @ sample.vectors.T, axis=1)
    usual = np.quantile(between[:, 1], [0.5, 0.95])
    found = np.r_[own[:, [0, 3, 3]].mean(axis=0), np.median(own)]
    return tuple(np.log((found + 0.02) / (np.r_[usual[0], usual, np.median(between)] + 0.02)))
