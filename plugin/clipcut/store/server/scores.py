"""Cosine distances from a server's own scores."""

import numpy as np

from clipcut.store.expressions import literal
from clipcut.store.protocol import Keys
from clipcut.store.server.reader import OverLimit, Reader
from clipcut.support.arrays import Floats

_QUERIES_A_SEARCH = 17


def searched_distances(reader: Reader, queries: Floats, keys: Keys, **parameters: float) -> Floats:
    """For consecutive rows of the selection, shape (queries, keys). NaN for a row that the search leaves out."""
    if reader.index.metric != "L2":
        scores = _scores(reader, queries, keys, **parameters)
        return np.where(scores == 0, np.nan, 1 - scores)  # Lite scores a zero vector as 0
    # L2 scores are squared, so the origin's are |x|², and |x - q|² = |x|² - 2 x·q + 1.
    scores = _scores(reader, np.vstack([queries, np.zeros(reader.layout.dimension)]), keys)
    squares = scores[-1]
    squares[(squares < 0.1) | (squares > 1000)] = np.nan  # float32 loses the difference out there
    return 1 - (squares + 1 - scores[:-1]) / (2 * np.sqrt(squares))


def _scores(reader: Reader, queries: Floats, keys: Keys, **parameters: float) -> Floats:
    """In as many searches as the server's limits take."""
    if len(keys) > (rows := reader.limits.search_rows):
        return np.hstack(
            [_scores(reader, queries, keys[at : at + rows], **parameters) for at in range(0, len(keys), rows)]
        )
    if len(queries) > (some := reader.limits.queries_at_once(_QUERIES_A_SEARCH, len(keys))):
        return np.vstack(
            [_scores(reader, queries[at : at + some], keys, **parameters) for at in range(0, len(queries), some)]
        )
    within = f"{reader.key} >= {literal(keys[0])} and {reader.key} <= {literal(keys[-1])}"
    try:
        answers = reader.search(queries, within, len(keys), **parameters)
    except OverLimit:
        return _scores(reader, queries, keys, **parameters)
    scores = np.full((len(queries), len(keys)), np.nan)
    for row, (returned, values) in zip(scores, answers, strict=False):
        at = np.searchsorted(keys, returned).clip(max=len(keys) - 1)
        known = keys[at] == returned  # the others were written after the keys were listed
        row[at[known]] = values[known]
    return scores
