"""From a view to its result. What is kept between requests only saves time: the view and the labels decide."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from clipcut.errors import InputError
from clipcut.labels.certification import Certificate
from clipcut.labels.refinement import Refinement
from clipcut.review.guarantee import Guarantee
from clipcut.review.pictures import Pictures, key_of, no_row
from clipcut.review.views import Question, View
from clipcut.search.result import SearchResult, finish
from clipcut.search.selection import Part, further_parts
from clipcut.searcher import Searcher
from clipcut.store.protocol import key_array
from clipcut.support.arrays import Ints

_OPEN_SEARCHES, _KEPT_RESULTS = 4, 3
_SECONDS_TO_OPEN_A_PAGE = 10

_Frozen = frozenset[tuple[int, bool]]


@dataclass(frozen=True)
class Shown:
    """`fitted_ns` is the time of the labels that the cutoff was fitted to."""

    result: SearchResult
    fitted_ns: int
    guarantee: Guarantee | None = None

    @property
    def certificate(self) -> Certificate | None:
        certificate = self.guarantee and self.guarantee.certificate
        return certificate if certificate and certificate.labels and certificate.is_informative else None


class OpenSearch:
    """One question, asked of the rows as they were when it was opened."""

    def __init__(self, searcher: Searcher, pictures: Pictures, question: Question) -> None:
        with _warnings_logged() as self.warnings:
            self.refinement = Refinement(searcher.select(question.filter), _parts_of(question, pictures))
        self.answers, self._rows = self.refinement.answers, self.refinement.rows
        self._rows.release()
        self._by_key = np.argsort(self._rows.keys)
        self._result = lru_cache(_KEPT_RESULTS)(self._finished)

    def show(self, view: View) -> Shown:
        """A draw whose hits have changed since, through an ingest or imported labels, gives no guarantee."""
        answers, draw = self.answers, view.draw
        applied_ns = draw.since_ns if draw else answers.latest_ns
        fitted_ns = view.cut.fitted_ns if view.cut else applied_ns
        fitted, applied = (frozenset(answers.as_of(time_ns).items()) for time_ns in (fitted_ns, applied_ns))
        result = self._result(replace(view, draw=None), fitted, applied)
        if not draw:
            return Shown(result, fitted_ns)
        if digest_of(result) != draw.digest or not len(result.positions):
            return self.show(replace(view, draw=None))
        guarantee = Guarantee(result, answers, abs(draw.seed))
        return Shown(guarantee.result, fitted_ns, guarantee)

    def positions_of(self, ids: Sequence[str]) -> dict[str, int]:
        """Of those that are among the rows."""
        keys, layout = self._rows.keys, self._rows.layout
        wanted = key_array([key_of(id, layout) for id in ids], layout)
        if not len(keys):
            return {}
        positions: Ints = self._by_key[np.searchsorted(keys, wanted, sorter=self._by_key).clip(max=len(keys) - 1)]
        return {id: int(at) for id, at, found in zip(ids, positions, keys[positions] == wanted, strict=True) if found}

    def answer(self, answers: Mapping[str, bool | None]) -> None:
        """The rows that still exist get their labels even if another does not."""
        positions = self.positions_of(list(answers))
        self.answers.set({position: answers[id] for id, position in positions.items()})
        for id, matches in answers.items():
            if id not in positions or self.answers.given.get(positions[id]) != matches:
                raise no_row(id)

    def _finished(self, view: View, fitted: _Frozen, applied: _Frozen) -> SearchResult:
        scan = self.refinement.scan(dict(fitted))
        if view.cut:
            scan = scan.cut_at(view.cut.threshold, "You placed this cut.")
        return finish(scan, self._rows, dict(applied), view.thinning(scan.layout.path_field), ())


class Searches:
    """The latest few. Not safe to share between threads."""

    def __init__(self, searcher: Searcher, pictures: Pictures) -> None:
        self._searcher, self._pictures = searcher, pictures
        self._open: dict[Question, OpenSearch] = {}
        self._ahead_until = 0.0

    def open_ahead(self, question: Question) -> OpenSearch:
        """It counts as fresh for the page that the command opens next, if that comes at once."""
        search = self.get(question)
        self._ahead_until = time.monotonic() + _SECONDS_TO_OPEN_A_PAGE
        return search

    def get(self, question: Question, afresh: bool = False) -> OpenSearch:
        """With every label that is saved by now. `afresh` also reads the collection's rows again."""
        search = self._open.pop(question, None)
        if not search or (afresh and time.monotonic() > self._ahead_until):
            search = OpenSearch(self._searcher, self._pictures, question)
        self._ahead_until = 0.0
        self._open = dict([*self._open.items(), (question, search)][-_OPEN_SEARCHES:])
        search.answers.refresh()
        return search


def digest_of(result: SearchResult) -> str:
    """Names the set of hits."""
    return hashlib.sha256(repr(np.sort(result.keys[result.positions]).tolist()).encode()).hexdigest()[:12]


def _parts_of(question: Question, pictures: Pictures) -> list[Part]:
    """An example beside a prompt is a further term, as on the command line."""
    queries = [question.prompt] * bool(question.prompt) + [pictures.example(id) for id in [question.like] if id]
    if not queries:
        raise InputError("Say what to look for.")
    further = further_parts([*question.and_, *queries[1:]], question.or_, question.not_, question.versus)
    return [("query", queries[0]), *further]


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())


@contextmanager
def _warnings_logged() -> Iterator[list[str]]:
    """Whoever looks at the page does not see the terminal."""
    logger, collector = logging.getLogger("clipcut"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
