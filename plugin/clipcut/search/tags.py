"""What `Searcher.tag` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clipcut.cutoff.result import Status
from clipcut.media.locations import place_fields
from clipcut.search.scan import Scope
from clipcut.store.protocol import Key, RowReader
from clipcut.support.arrays import Bools, Ints

Value = str | bool | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tags(Scope):
    """For each row, True or False for each tag, and a member or None for each group."""

    members: Mapping[str, Sequence[str]]
    """Of each group."""
    chosen: Mapping[str, Ints]
    matching: Mapping[str, Bools]
    statuses: Mapping[str, Status]
    """That of the search for each tag and member."""
    labels: Mapping[str, int]
    """How many saved labels each tag and member has."""
    _reader: RowReader

    @cached_property
    def ids(self) -> list[Key]:
        """Those of all rows."""
        return self._reader.keys.tolist()

    @cached_property
    def values(self) -> dict[str, list[Value]]:
        """For each group and tag, the rows' values in the order of `ids`."""
        groups = {name: np.array([*self.members[name], None], object)[each] for name, each in self.chosen.items()}
        return {name: each.tolist() for name, each in (groups | dict(self.matching)).items()}

    def counts(self) -> dict[str, dict[Value, int]]:
        """For each group and tag, how many rows have each value."""
        counts: dict[str, dict[Value, int]] = {}
        for name, members in self.members.items():
            found = np.bincount(self.chosen[name], minlength=len(members) + 1).tolist()
            counts[name] = dict(zip([*members, None], found, strict=True))
        return counts | {
            name: {True: int(each.sum()), False: int((~each).sum())} for name, each in self.matching.items()
        }

    def coverage(self, first: str, second: str) -> dict[tuple[str | None, str | None], int]:
        """How many rows have each pair of members of the groups `first` and `second`. Empty cells are there too."""
        down, across = ([*self.members[name], None] for name in (first, second))
        cells = np.bincount(self.chosen[first] * len(across) + self.chosen[second], minlength=len(down) * len(across))
        return dict(zip([(one, other) for one in down for other in across], cells.tolist(), strict=True))

    def records(self) -> list[dict[str, Any]]:
        """For each row, where its picture is, its values and its id. It reads the collection, which must be open."""
        places, records = place_fields(self._reader, np.arange(len(self.ids))), []
        for key, place, *values in zip(self.ids, places, *self.values.values(), strict=True):
            own = {
                f"field_{name}" if name in self.values else name: each for name, each in (place | {"id": key}).items()
            }
            records.append(own | dict(zip(self.values, values, strict=True)))
        return records

    def __repr__(self) -> str:
        return f"<Tags {', '.join([*self.members, *self.matching])} of {len(self._reader.keys)} rows>"
