"""How much a server does in one request. Plans and indexes differ, so it is learnt from refusals and short answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_LIMIT = 16_384  # Milvus's default cap on topK, and on a query's limit
_FEWEST_CUT_ROWS = 500


@dataclass
class Limits:
    """They only ever fall. A limit that is too low costs time, and one that is too high is corrected."""

    top_k: int = MAX_LIMIT
    queries: int | None = None
    """The vectors in one search, which Milvus calls nq."""
    answer_rows: int | None = None

    @property
    def search_rows(self) -> int:
        return min(self.top_k, self.answer_rows or self.top_k)

    @property
    def page_rows(self) -> int:
        return min(MAX_LIMIT, self.answer_rows or MAX_LIMIT)

    def queries_at_once(self, wanted: int, rows: int) -> int:
        """How many of the `wanted` queries one search takes, if each is to return `rows` rows."""
        return max(1, min(wanted, self.queries or wanted, self.answer_rows // rows if self.answer_rows else wanted))

    def lower(self, name: str, value: int) -> None:
        setattr(self, name, min(value, getattr(self, name) or value))

    def learn_from_search(self, lengths: Sequence[int], limit: int) -> bool:
        """Whether a search whose queries returned `lengths` rows looks cut short. If so, the limits fall."""
        if min(lengths) < limit:
            if len(set(lengths)) == 1 and looks_cut(lengths[0]):
                self.lower("top_k", lengths[0])
                return True
            if lengths[0] == limit and looks_cut(sum(lengths)):
                self.lower("answer_rows", sum(lengths))
                return True
        return False


def looks_cut(rows: int) -> bool:
    """Caps are round numbers. An index or a deletion leaves an answer at one by chance only."""
    return rows >= _FEWEST_CUT_ROWS and (rows % 256 == 0 or rows % 500 == 0)


def stated_limit(refusal: str) -> int | None:
    """The end of the range in a message such as "topk [2000] is invalid, it should be in range [1, 1024]"."""
    found = re.search(r"range \[\s*[01],\s*([1-9]\d*)\s*\]", refusal)
    return int(found[1]) if found else None
