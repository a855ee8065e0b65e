"""A selection's pictures, each as near to a query as the nearest of its own vector and its regions'."""

import numpy as np

from clipcut.store.protocol import Regions, Rows, read_vectors
from clipcut.store.region_rows import REGIONS_A_PICTURE
from clipcut.support.arrays import Bools, Floats, Ints

_KEPT_PASSES = 64
_SHARE_ALREADY_FOUND = 0.85


class PicturesByRegion:
    """Stands in for the rows in a pass. Not safe to share between threads."""

    score_error = 0.0  # a store gives exact distances where there are regions

    def __init__(self, rows: Rows, regions: Regions) -> None:
        self._rows, self._regions = rows, regions
        self._slots = regions.slots_of(rows.keys)
        self._nearest: dict[bytes, Ints] = {}  # for the latest queries, each picture's nearest region
        self.without_regions = int((self._slots < 0).sum())

    def whole_distances(self, queries: Floats) -> Floats:
        return self._rows.distances(queries)

    def distances(self, queries: Floats) -> Floats:
        whole = self.whole_distances(queries)
        distances, nearest = whole.copy(), np.zeros(whole.shape, np.uint8)
        for positions, cosines in self._regions.cosines(self._slots, queries):
            best = cosines.argmax(axis=1, keepdims=True)
            nearest[:, positions] = best[:, 0].T
            closest = 1 - np.take_along_axis(cosines, best, axis=1)[:, 0].T
            distances[:, positions] = np.minimum(whole[:, positions], closest)
        np.copyto(distances, whole, where=~np.isfinite(whole))
        self._nearest = dict(list(self._nearest.items())[-_KEPT_PASSES:])
        self._nearest.update(zip(map(_key, queries), nearest, strict=True))
        return distances

    def distances_where_nearest(self, query: Floats, other: Floats) -> Floats:
        """Each picture's distance to `other`, of that one of its vectors which is nearest to `query`."""
        to_query, to_other = self._rows.distances(pair := np.array([query, other]))
        for positions, cosines in self._regions.cosines(self._slots, pair):
            nearest = 1 - cosines[np.arange(len(cosines)), cosines[..., 0].argmax(axis=1)]
            is_nearer = np.isfinite(to_query[positions]) & (nearest[:, 0] < to_query[positions])
            to_other[positions[is_nearer]] = nearest[is_nearer, 1]
        return to_other

    def vectors(self, positions: Ints) -> Floats:
        """Shape (positions, 1 + regions, dimension). A picture without regions repeats its own vector."""
        whole = read_vectors(self._rows, positions, "Searching regions")
        vectors = np.repeat(whole[:, None], 1 + REGIONS_A_PICTURE, axis=1)
        self._regions.vectors(self._slots[positions], out=vectors[:, 1:])
        vectors[~np.isfinite(whole[:, 0])] = np.nan  # a row that was deleted meanwhile
        return vectors

    def boxes(self, query: Floats) -> Floats:
        """The box of each picture's nearest region, shape (rows, 4)."""
        if _key(query) not in self._nearest:
            self.distances(query[None])
        return self._regions.boxes(self._slots, self._nearest[_key(query)])


def adds_hits(by_region: Bools, by_picture: Bools) -> bool:
    """Whether the cut on regions has a fair share of hits that the cut on whole pictures lacks, or has none."""
    return not by_region.any() or by_picture[by_region].mean() < _SHARE_ALREADY_FOUND


def _key(query: Floats) -> bytes:
    return query.astype(np.float32).tobytes()
