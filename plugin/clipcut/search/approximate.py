"""A scan that never reads all of a huge collection."""

from dataclasses import replace
from typing import Any

import numpy as np

from clipcut.search.passes import find_cutoffs, settle
from clipcut.search.query.encoders import Encoders
from clipcut.search.query.reading import describe, prepare
from clipcut.search.scan import Approximation, Scan, Scope, Term, scan_of
from clipcut.store.protocol import Rows, RowSample


def scan_sample(
    sample: RowSample, scope: Scope, encoders: Encoders, query: Any, method: str, prefer: str
) -> tuple[Scan, Rows]:
    """Fit on the sample. The scan, and the rows that come with it, hold only what a range search then finds."""
    encoders.learn_content(len(sample.keys), sample.vectors.__getitem__)
    prepared = prepare(query, method, encoders)
    stand_in, keys_read = sample.stand_in(prepared.vector)
    ((cutoff, fitted),) = find_cutoffs(stand_in, [prepared], prefer)
    assert cutoff.vector is not None
    rows, distances, recall = sample.within(cutoff.vector, cutoff.threshold)
    distances = settle(rows, cutoff, distances)
    if cutoff.estimates:
        cutoff = replace(cutoff, estimates=cutoff.estimates.scaled(sample.total / len(fitted)))
    if cutoff.status == "no_match" and (distances <= cutoff.threshold).any():
        cutoff = replace(cutoff, status="unsure", reason="The sample holds no match, but these rows are nearer still.")
    scan = scan_of(scope, rows.keys, [Term("query", describe(query), cutoff, distances)])
    approximation, scanned = Approximation(len(sample.keys), recall, fitted), len(np.union1d(keys_read, rows.keys))
    return replace(scan, scanned=scanned, total=sample.total, approximation=approximation), rows
