"""A search that never reads all of a huge collection."""

from dataclasses import replace

import numpy as np

from clipcut.encoder import ModelName
from clipcut.search.passes import find_cutoffs
from clipcut.search.queries import Query, describe, prepare
from clipcut.search.result import Approximation, SearchResult, Term
from clipcut.search.selection import Selection
from clipcut.store.server.reader import Reader
from clipcut.store.server.sampling import SAMPLE_ROWS, Sample


def search_approximately(
    reader: Reader, model: ModelName | None, place: str, query: Query, method: str, prefer: str
) -> SearchResult | None:
    """None for a selection so small that a sample would save nothing."""
    total = reader.count()
    if total < 3 * SAMPLE_ROWS:
        return None
    prepared, sample = prepare(query, method, model, reader.layout), Sample(reader, total)
    stand_in = sample.stand_in(prepared.vector)
    ((cutoff, fitted),) = find_cutoffs(stand_in, [prepared], prefer)
    assert cutoff.vector is not None
    rows, distances, recall = sample.within(cutoff.vector, cutoff.threshold)
    if cutoff.estimates:
        cutoff = replace(cutoff, estimates=cutoff.estimates.scaled(total / len(fitted)))
    if cutoff.status == "no_match" and len(distances):
        cutoff = replace(cutoff, status="unsure", reason="The sample holds no match, but these rows are nearer still.")
    return replace(
        Selection(rows, model, reader.filter, reader.partitions, place=place).result(
            [Term("query", describe(query), cutoff, distances)]
        ),
        scanned=len(np.union1d(stand_in.real_keys, rows.keys)),
        total=total,
        approximation=Approximation(len(sample.keys), recall, fitted),
    )
