"""Draws an image's copies uniformly from those whose visual change is within a threshold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clipcut.reliability.degradation.transformations import Parameters, Transformation

ATTEMPTS_A_COPY = 1000
_SLACK = 0.02  # rounding and noise make visual change only nearly monotonic in strength


@dataclass(frozen=True, slots=True)
class Draw:
    parameters: Parameters
    change: float


class Sampler:
    """Rejection sampling that does not measure a proposal once another shows that it would clearly overshoot.

    So it accepts the very draws that plain rejection would, and all thresholds share one sequence of proposals.
    """

    def __init__(
        self,
        transformation: type[Transformation],
        measure: Callable[[Parameters], float],
        random: np.random.Generator,
        copies: int,
    ) -> None:
        self.proposals = transformation.propose(random, ATTEMPTS_A_COPY * copies)
        self._at_least = np.zeros(len(self.proposals))
        self._transformation, self._measure, self._copies = transformation, measure, copies

    def accept(self, threshold: float) -> list[Draw]:
        """The first proposals that qualify; fewer than asked for if the attempts run out."""
        draws: list[Draw] = []
        for at in range(len(self.proposals)):
            if self._at_least[at] > threshold + _SLACK:
                continue
            parameters = tuple(self.proposals[at].tolist())
            change = self._measure(parameters)
            bounds = self._transformation.at_least(parameters, change, self.proposals)
            np.maximum(self._at_least, bounds, out=self._at_least)
            if change <= threshold:
                draws.append(Draw(parameters, change))
                if len(draws) == self._copies:
                    break
        return draws
