"""Every key of a live selection, checked against Milvus's own count."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from clipcut.errors import StoreError
from clipcut.store.connection import Refusal
from clipcut.store.expressions import all_of, field_in, literal
from clipcut.store.protocol import Keys, key_array
from clipcut.store.server.limits import MAX_LIMIT, looks_cut, stated_limit
from clipcut.store.server.reader import Reader
from clipcut.support import progress

_ONE_ANSWER_ROWS = 2_000_000  # 20 MB of integers, well under gRPC's limit
_FEW_ROWS = 500


@progress.step("Waiting for Milvus")
def all_keys(reader: Reader, count: int | None = None) -> Keys:
    """In rising order. A row that exists throughout the call is included; one written during it may be.

    `count` is that of a strong read that has just been made.
    """
    expected = reader.count() if count is None else count
    pages = []
    with progress.step("Listing rows", expected) as advance:
        for page in _in_one_answer(reader, expected) or _pages(reader):
            pages.append(page)
            advance(len(page))
    keys = _distinct([key_array([], reader.layout), *pages])
    # A key that was inserted twice counts twice, and writes go on, so a difference need not be a loss.
    return keys if len(keys) == expected else _completed(reader, keys)


def _in_one_answer(reader: Reader, expected: int) -> list[Keys]:
    """The quickest way, which a server is free to refuse or to cut short. Then the list is empty."""
    if reader.layout.schema.key.type == "INT64" and expected <= (reader.limits.answer_rows or _ONE_ANSWER_ROWS):
        with suppress(Refusal):
            if len(keys := reader.keys("")) > expected - _FEW_ROWS:
                return [keys]
            if looks_cut(len(keys)):
                reader.limits.lower("answer_rows", len(keys))
    return []


def _pages(reader: Reader) -> Iterator[Keys]:
    """Not query_iterator: that writes the last key into its filter unescaped. These options are the ones it sends."""
    after = ""
    while len(page := _page(reader, after, iterator="True", reduce_stop_for_best="True")):
        yield page
        after = f"{reader.key} > {literal(page.max())}"


def _page(reader: Reader, condition: str, strong: bool = False, **options: str) -> Keys:
    while True:
        limit = reader.limits.page_rows
        try:
            return reader.keys(condition, strong, limit=limit, **options)
        except Refusal as refusal:
            lower = stated_limit(refusal.cause) or (limit // 2 if refusal.is_about_size else 0)
            if not 0 < lower < limit:
                raise
            reader.limits.lower("answer_rows", lower)


def _completed(reader: Reader, keys: Keys) -> Keys:
    """Ask, range by range, for any row whose key is not among `keys`, until Milvus counts no more."""
    found = [keys]
    for start in range(0, max(len(keys), 1), MAX_LIMIT):
        known, following = keys[start : start + MAX_LIMIT], keys[start + MAX_LIMIT :][:1]
        within = all_of(
            f"{reader.key} >= {literal(known[0])}" if start else "",
            f"{reader.key} < {literal(following[0])}" if len(following) else "",
        )
        found += _others(reader, within, known.tolist())
    return _distinct(found)


def _others(reader: Reader, within: str, known: list[int | str]) -> Iterator[Keys]:
    def others() -> str:
        return all_of(within, f"not ({field_in(reader.key, known)})" if known else "")

    while lacking := reader.count(others(), strong=False):
        more = _page(reader, others(), strong=True)
        if not len(more) and reader.count(others()):
            raise StoreError(
                f"Milvus counts rows in {reader.layout.schema.name!r} that it does not return, so a search "
                "would be incomplete. Try again; if it lasts, release and load the collection."
            )
        yield more
        if not len(more) or len(more) >= lacking:  # or a writer could keep this going for ever
            return
        known += more.tolist()


def _distinct(parts: list[Keys]) -> Keys:
    keys = np.sort(np.concatenate(parts), kind="stable")  # nearly sorted already; np.unique would hash them
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
