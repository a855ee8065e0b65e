"""Which of the sampled rows are each other's neighbours."""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.auto.copies import COPY_DISTANCE
from clipcut.cutoff.ranking import WeightedSample
from clipcut.support.arrays import Floats

_NEIGHBOURS = 8
_SPREADING_ROUNDS = 3


@dataclass(frozen=True)
class Neighbours:
    """`links @ values` is the mean value of each row's neighbours. `closeness` is how alike they are to the row."""

    links: Floats
    closeness: Floats

    @classmethod
    def of(cls, sample: WeightedSample) -> "Neighbours":
        """Rows are compared after the mean row is taken out. A copy is no neighbour: it confirms nothing."""
        products = sample.products_about(sample.mean)
        lengths = np.sqrt(products.diagonal().clip(1e-6))
        cosines = products / lengths / lengths[:, None]
        cosines -= ((sample.similarities - 1) / COPY_DISTANCE + 2).clip(0, 1) * 2  # gradually, from twice the distance
        count = min(_NEIGHBOURS, len(cosines) // 10 + 1)
        # The weights fall to 0 at the first row that is left out, so that rounding cannot swap a neighbour.
        links = (cosines - np.partition(cosines, -count - 1, axis=1)[:, -count - 1, None]).clip(0)
        links = np.sqrt(links) + 1e-9
        links /= links.sum(axis=1, keepdims=True)
        return cls(links, (links * cosines).sum(axis=1))

    def spread(self, own: Floats, trust_in_neighbours: float) -> Floats:
        """The rows' `own` scores, each drawn towards those of its neighbours."""
        scores = own
        for _ in range(_SPREADING_ROUNDS):
            scores = (1 - trust_in_neighbours) * own + trust_in_neighbours * (self.links @ scores)
        return scores
