"""`auto` for a text prompt. docs/methods.md explains it."""

from clipcut.cutoff.auto.assessment import NO_MATCH_BELOW, Assessment
from clipcut.cutoff.auto.copies import without_crowds
from clipcut.cutoff.auto.feedback import blend, towards_group
from clipcut.cutoff.auto.shape import shape_cutoff
from clipcut.cutoff.auto.signs import Subject, can_read
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff
from clipcut.support.arrays import Floats

HALF_TURN_HITS = 25  # the neighbours of a smaller group are mostly look-alikes
TRUST_IN_NEIGHBOURS = 0.6
_LEAST_TURN = 0.1  # less is not worth a second pass over all rows


class PromptQuery:
    def __init__(self, text: Floats, words: Vocabulary) -> None:
        """`text` is the prompt's unit vector."""
        self.vector = words.direction(text)
        self.subject = Subject(self.vector, words.directions, text, words.words, (words.specificity(text),))

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        if not can_read(counted := without_crowds(ranking)):
            return Plan(self.vector, lambda _: shape_cutoff(ranking.distances, prefer))
        first = Assessment.of("prompt", counted, self.subject)
        turn = 1 / (1 + (HALF_TURN_HITS / first.expected_hits()) ** 2)
        if first.prediction.any_match < NO_MATCH_BELOW or turn < _LEAST_TURN:
            return Plan(self.vector, lambda by_row: first.cutoff(by_row, prefer, "the prompt"))
        vector = self.turned(counted, turn)

        def finish(by_row: Floats) -> Cutoff:
            if not can_read(again := counted.turned(vector, by_row)):
                return shape_cutoff(again.distances, prefer)
            second = Assessment.of("prompt", again, self.subject)
            any_match = (first.prediction.any_match + second.prediction.any_match) / 2
            return second.with_any_match(any_match).cutoff(by_row, prefer, "the prompt")

        return Plan(vector, finish)

    def turned(self, ranking: Ranking, turn: float) -> Floats:
        sample = ranking.sample
        assert sample is not None
        return blend(sample, self.vector, towards_group(sample, self.vector, TRUST_IN_NEIGHBOURS), turn)
