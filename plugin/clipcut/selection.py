"""One set of rows, searched by any number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from clipcut.arrays import Floats
from clipcut.cutoff import Cutoff, check_method
from clipcut.encoder import ModelName
from clipcut.queries import Query, describe, prepare
from clipcut.result import SearchResult
from clipcut.scan import find_cutoffs, within
from clipcut.store.layout import Layout
from clipcut.store.rows import GONE, Rows

LOCATION_FIELDS = ("path", "member", "time")


def field_names(layout: Layout, asked: Sequence[str] | None) -> list[str]:
    """The fields asked for or, by default, those that say where a row's picture is."""
    if asked is None:
        return [name for name in LOCATION_FIELDS[: 3 if layout.schema.model else 1] if layout.schema.has_field(name)]
    names = [asked] if isinstance(asked, str) else list(asked)
    layout.schema.check_fields(names)
    return names


@dataclass(frozen=True)
class Selection:
    rows: Rows
    model: ModelName | None
    filter: str = ""
    partitions: tuple[str, ...] = ()
    as_of: datetime | None = None

    def search(self, queries: Sequence[Query], method: str = "auto", prefer: str = "balanced") -> list[SearchResult]:
        """Results whose hits have no fields yet."""
        check_method(method, prefer)
        methods = [prepare(query, method, self.model, self.rows.layout) for query in queries]
        found = find_cutoffs(self.rows, methods, prefer) if methods else []
        return [self.result(describe(query), *each) for query, each in zip(queries, found, strict=True)]

    def result(self, prompt: str | None, cutoff: Cutoff, distances: Floats) -> SearchResult:
        scanned, total = int(np.isfinite(distances).sum()), int((distances != GONE).sum())
        return SearchResult(
            prompt=prompt,
            model=str(self.model) if self.model else None,
            collection=self.rows.layout.schema.name,
            filter=self.filter,
            partitions=self.partitions,
            as_of=self.as_of,
            cutoff=cutoff,
            scanned=scanned,
            total=total,
            left_out=total - scanned,
            rows=self.rows,
            distances=distances,
            positions=within(cutoff, distances),
        )


def with_fields(result: SearchResult, asked: Sequence[str] | None) -> SearchResult:
    """The finished result. It outlives the search, so it must not hold on to vectors."""
    result.rows.release()
    names = field_names(result.rows.layout, asked)
    return replace(result, hit_fields=result.rows.fields(result.positions, names)) if names else result
