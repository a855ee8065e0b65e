"""The collection's pictures by id, whatever search they came up in."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clipcut.errors import InputError
from clipcut.media.locations import Location, picture_fields
from clipcut.search.query.reading import Query
from clipcut.searcher import Searcher
from clipcut.store.expressions import field_in
from clipcut.store.layout import Layout
from clipcut.store.protocol import Key
from clipcut.support.paths import is_url

_REMEMBERED = 20_000


class Pictures:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._fields: dict[str, Mapping[str, Any]] = {}

    def remember(self, keys: Sequence[Key], fields: Sequence[Mapping[str, Any]]) -> None:
        """For rows that were just sent to a page, whose requests for their pictures then need no query."""
        if len(self._fields) > _REMEMBERED:
            self._fields = {}
        self._fields.update(zip(map(str, keys), fields, strict=True))

    def location(self, id: str) -> Location:
        if (fields := self._fields.get(id)) is None:
            layout = self._searcher.layout
            rows = self._searcher.select(field_in(layout.schema.key.name, [key_of(id, layout)])).rows
            if not len(rows.keys):
                raise no_row(id)
            (fields,) = picture_fields(rows, np.zeros(1, np.intp))
        return Location.of(fields)

    def example(self, id: str) -> Query:
        """A file is given as `--image` gives it, so that both share their labels."""
        location = self.location(id)
        if location == Location(location.path) and not is_url(location.path):
            return Path(location.path)
        image = location.picture().image
        vars(image)["filename"] = str(location)  # as Pillow sets it, to name the example
        return image


def key_of(id: str, layout: Layout) -> Key:
    if layout.schema.key.type != "INT64":
        return id
    if not re.fullmatch(r"-?[0-9]{1,19}", id) or not -(2**63) <= int(id) < 2**63:
        raise no_row(id)
    return int(id)


def no_row(id: str) -> InputError:
    return InputError(f"There is no row {id!r}.")
