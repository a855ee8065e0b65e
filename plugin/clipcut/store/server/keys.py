"""Every key of a live selection, checked against Milvus's own count."""

from collections.abc import Iterator

import numpy as np

from clipcut.errors import StoreError
from clipcut.store.expressions import all_of, field_in, literal
from clipcut.store.protocol import Keys, key_array
from clipcut.store.server.reader import MAX_LIMIT, Reader
from clipcut.support import progress

_ONE_ANSWER_ROWS = 2_000_000  # 20 MB of integers, well under gRPC's limit


@progress.step("Waiting for Milvus")
def all_keys(reader: Reader) -> Keys:
    """In rising order. A row that exists throughout the call is included; one written during it may be."""
    expected = reader.count()
    pages = []
    with progress.step("Listing rows", expected) as advance:
        for page in _pages(reader, expected):
            pages.append(page)
            advance(len(page))
    keys = _distinct([key_array([], reader.layout), *pages])
    # A key that was inserted twice counts twice, and writes go on, so a difference need not be a loss.
    return keys if len(keys) == expected else _completed(reader, keys)


def _pages(reader: Reader, expected: int) -> Iterator[Keys]:
    if expected <= _ONE_ANSWER_ROWS and reader.layout.schema.key.type == "INT64":
        yield reader.keys("")
        return
    # Not query_iterator: it writes the last key into its filter unescaped. These options are the ones it sends.
    after = ""
    while len(page := reader.keys(after, limit=MAX_LIMIT, iterator="True", reduce_stop_for_best="True")):
        yield page
        after = f"{reader.key} > {literal(page.max())}"


def _completed(reader: Reader, keys: Keys) -> Keys:
    """Ask, range by range, for any row whose key is not among `keys`."""
    found = [keys]
    for start in range(0, max(len(keys), 1), MAX_LIMIT):
        known, following = keys[start : start + MAX_LIMIT].tolist(), keys[start + MAX_LIMIT :][:1].tolist()
        others = all_of(
            f"{reader.key} >= {literal(known[0])}" if start else "",
            f"{reader.key} < {literal(following[0])}" if following else "",
            f"not ({field_in(reader.key, known)})" if known else "",
        )
        if reader.count(others, strong=False):
            more = reader.keys(others, strong=True)
            if not len(more) and reader.count(others):
                raise StoreError(
                    f"Milvus counts rows in {reader.layout.schema.name!r} that it does not return, so a search "
                    "would be incomplete. Try again; if it lasts, release and load the collection."
                )
            found.append(more)
    return _distinct(found)


def _distinct(parts: list[Keys]) -> Keys:
    keys = np.sort(np.concatenate(parts), kind="stable")  # nearly sorted already; np.unique would hash them
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
