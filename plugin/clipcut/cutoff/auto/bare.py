"""`auto` for a vector whose model is not known. docs/methods.md explains it."""

from dataclasses import dataclass, replace

from clipcut.cutoff.auto.copies import COPY_DISTANCE
from clipcut.cutoff.auto.example import ExampleQuery
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.cutoff.auto.shape import is_clean, shape_cutoff
from clipcut.cutoff.auto.vocabulary import OTHER_KIND
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff, Estimates, Fit
from clipcut.support.arrays import Floats

_EVEN_CHANCE = 0.5


class BareVectorQuery:
    def __init__(self, vector: Floats) -> None:
        self.vector = vector

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        distances, as_example = ranking.distances, ExampleQuery(self.vector[None], None)
        if not len(distances) or distances[0] <= COPY_DISTANCE:
            return as_example.plan(ranking, prefer)  # around a row, even a clean valley may only part two cameras
        by_shape = shape_cutoff(distances, prefer)
        if distances[0] > OTHER_KIND:
            return in_doubt(Plan(self.vector, lambda _: by_shape))
        return (
            Plan(self.vector, lambda _: by_shape) if is_clean(by_shape) else in_doubt(as_example.plan(ranking, prefer))
        )


def in_doubt(plan: Plan) -> Plan:
    """The same cut, without any claim that its hits match: every query has some nearest rows."""
    reason = (
        "Without the model, nothing shows whether any row matches this vector, so the cut is a guess. "
        "Give model= or encoder=."
    )

    def doubted(distances: Floats) -> Cutoff:
        cutoff = plan.finish(distances)
        fit = cutoff.fit and _Doubted(cutoff.fit)
        return replace(cutoff, status="unsure", reason=reason, fit=fit, estimates=Estimates()) if fit else cutoff

    return Plan(plan.vector, doubted)


@dataclass(frozen=True)
class _Doubted:
    """A fit that holds if anything matches, which is as likely as not."""

    fit: Fit

    def curves(self, distances: Floats) -> dict[str, Floats]:
        return self.fit.curves(distances)

    def probability(self, distances: Floats) -> Floats | None:
        chances = self.fit.probability(distances)
        return None if chances is None else _EVEN_CHANCE * chances


class GuessedPromptQuery:
    """A vector that lies among a shipped model's texts is cut as that model's prompt, but in doubt."""

    def __init__(self, prompt: PromptQuery) -> None:
        self._prompt, self.vector = prompt, prompt.vector

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        return in_doubt(self._prompt.plan(ranking, prefer))
