"""Cosine distances from a server's own scores."""

from functools import partial

import numpy as np

from clipcut.store.expressions import field_in, literal
from clipcut.store.protocol import Keys
from clipcut.store.server.reader import OverLimit, Reader
from clipcut.support.arrays import Floats

_QUERIES_A_SEARCH = 17


def searched_distances(reader: Reader, queries: Floats, keys: Keys, are_scattered: bool, **parameters: float) -> Floats:
    """For rows of the selection with rising keys, shape (queries, keys). NaN for a row that the search leaves out.

    Unless they `are_scattered`, they are consecutive, and a range of keys selects them.
    """

    def scores_of(vectors: Floats) -> Floats:
        return _scores(reader, vectors, keys, are_scattered, parameters)

    if reader.index.metric != "L2":
        scores = scores_of(queries)
        return np.where(scores == 0, np.nan, 1 - scores)  # Lite scores a zero vector as 0
    # L2 scores are squared, so the origin's are |x|², and |x - q|² = |x|² - 2 x·q + 1.
    scores = scores_of(np.vstack([queries, np.zeros(reader.layout.dimension)]))
    squares = scores[-1]
    squares[(squares < 0.1) | (squares > 1000)] = np.nan  # float32 loses the difference out there
    return 1 - (squares + 1 - scores[:-1]) / (2 * np.sqrt(squares))


def _scores(reader: Reader, queries: Floats, keys: Keys, are_scattered: bool, parameters: dict[str, float]) -> Floats:
    """In as many searches as the server's limits take."""
    in_parts = partial(_scores, reader, are_scattered=are_scattered, parameters=parameters)
    if len(keys) > (rows := reader.limits.search_rows):
        return np.hstack([in_parts(queries, keys[at : at + rows]) for at in range(0, len(keys), rows)])
    if len(queries) > (some := reader.limits.queries_at_once(_QUERIES_A_SEARCH, len(keys))):
        return np.vstack([in_parts(queries[at : at + some], keys) for at in range(0, len(queries), some)])
    between = f"{reader.key} >= {literal(keys[0])} and {reader.key} <= {literal(keys[-1])}"
    try:
        selecting = field_in(reader.key, keys.tolist()) if are_scattered else between
        answers = reader.search(queries, selecting, len(keys), **parameters)
    except OverLimit:
        return in_parts(queries, keys)
    scores = np.full((len(queries), len(keys)), np.nan)
    for row, (returned, values) in zip(scores, answers, strict=False):
        at = np.searchsorted(keys, returned).clip(max=len(keys) - 1)
        known = keys[at] == returned  # the others were written after the keys were listed
        row[at[known]] = values[known]
    return scores
