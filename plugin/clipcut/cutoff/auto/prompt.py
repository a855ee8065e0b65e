"""`auto` for a text prompt. docs/methods.md explains it."""

from dataclasses import replace

from clipcut.cutoff.auto.assessment import NO_MATCH_BELOW, OK_FROM, Assessment
from clipcut.cutoff.auto.copies import has_crowds, without_crowds
from clipcut.cutoff.auto.feedback import blend, towards_group
from clipcut.cutoff.auto.shape import shape_cutoff
from clipcut.cutoff.auto.signs import Subject, can_read
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.preview import Preview
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff
from clipcut.support.arrays import Floats

HALF_TURN_HITS = 25  # the neighbours of a smaller group are mostly look-alikes
TRUST_IN_NEIGHBOURS = 0.6
_LEAST_TURN = 0.1  # less is not worth a second pass over all rows
_HITS_IN_A_PREVIEW = 100  # with fewer, the rows that it lacks would turn the query better


class PromptQuery:
    def __init__(self, text: Floats, words: Vocabulary) -> None:
        """`text` is the prompt's unit vector."""
        self.vector = words.direction(text)
        self.subject = Subject(self.vector, words.directions, text, words.words, (words.specificity(text),))

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        if not can_read(counted := without_crowds(ranking)):
            return Plan(self.vector, lambda _: shape_cutoff(ranking.distances, prefer))
        first = Assessment.of("prompt", counted, self.subject)
        turn = _turn(first)
        if first.prediction.any_match < NO_MATCH_BELOW or turn < _LEAST_TURN:
            return Plan(self.vector, lambda by_row: first.cutoff(by_row, prefer, "the prompt"))
        vector = self.turned(counted, turn)
        return Plan(vector, lambda by_row: self._cutoff(first, counted.turned(vector, by_row), by_row, prefer))

    def plan_from_preview(self, preview: Preview, prefer: str) -> Plan | None:
        # Looking for crowds is the slowest step, and a preview that has few hits with them is dropped in any case.
        if not (first := self._with_many_hits(preview.ranking)):
            return None
        if (counted := without_crowds(preview.ranking)) is not preview.ranking:
            first = self._with_many_hits(counted)
        if not first or first.prediction.any_match < OK_FROM:
            return None
        vector = self.turned(counted, _turn(first))

        def finish(by_row: Floats) -> Cutoff:
            if counted is preview.ranking and not has_crowds(whole := Ranking(vector, by_row, preview.whole)):
                return self._cutoff(first, whole, by_row, prefer)
            # To find every copy in a crowd would take further passes, so only the preview's other rows count.
            again = counted.turned(vector, by_row[preview.positions])
            return self._cutoff(first, again, by_row, prefer, row_weight=len(by_row) / len(preview.positions))

        return Plan(vector, finish)

    def _with_many_hits(self, ranking: Ranking) -> Assessment | None:
        """The assessment of a preview's ranking, unless it has too few hits to turn the query by."""
        found = Assessment.of("prompt", ranking, self.subject) if can_read(ranking) else None
        return found if found and found.expected_hits() >= _HITS_IN_A_PREVIEW else None

    def _cutoff(self, first: Assessment, again: Ranking, by_row: Floats, prefer: str, row_weight: float = 1) -> Cutoff:
        """`again` ranks the rows that count by the turned vector, and `by_row` has the distances of all rows to it."""
        if not can_read(again):
            return shape_cutoff(again.distances, prefer)
        second = replace(Assessment.of("prompt", again, self.subject), row_weight=row_weight)
        any_match = (first.prediction.any_match + second.prediction.any_match) / 2
        return second.with_any_match(any_match).cutoff(by_row, prefer, "the prompt")

    def turned(self, ranking: Ranking, turn: float) -> Floats:
        sample = ranking.sample
        assert sample is not None
        return blend(sample, self.vector, towards_group(sample, self.vector, TRUST_IN_NEIGHBOURS), turn)


def _turn(first: Assessment) -> float:
    """The share of the way to its group by which the query turns."""
    return 1 / (1 + (HALF_TURN_HITS / first.expected_hits()) ** 2)
