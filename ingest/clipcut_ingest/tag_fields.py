"""Stores tags as fields of their rows."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Protocol

from clipcut.errors import CollectionError, InputError
from clipcut.store.connection import Client
from clipcut.store.expressions import literal
from clipcut.store.layout import Schema
from clipcut.store.protocol import Key
from clipcut.support import progress
from clipcut_ingest.metadata import field_name
from clipcut_ingest.rows import Row
from clipcut_ingest.target import Target


class Tagged(Protocol):
    """What `Searcher.tag` returns."""

    @property
    def place(self) -> str | None: ...

    @property
    def collection(self) -> str: ...

    @property
    def model(self) -> str | None: ...

    @property
    def members(self) -> Mapping[str, Sequence[str]]: ...

    @property
    def ids(self) -> Sequence[Key]: ...

    @property
    def values(self) -> Mapping[str, Sequence[Any]]: ...


def write_tags(tags: Tagged, client: "Client | str | os.PathLike[str]", *, token: str = "") -> dict[str, str]:
    """Store `tags` in the collection that they are of, and return each group's and tag's field.

    `client` is a MilvusClient, or a URI with its `token`. A row with no member of a group gets an empty text. Raises
    CollectionError unless clipcut made the collection, and InputError if a field of that name holds your metadata.
    """
    with ExitStack() as exits:
        target = Target(client, tags.collection, token, tags.model, exits)
        if not target.schema or target.place != tags.place:
            raise CollectionError(f"These tags are of another collection than {tags.collection!r} here.")
        fields = _free_fields(list(tags.values), target, target.schema)
        meanings = {field: tags.members.get(name, name) for name, field in fields.items()}
        target.writer.record_tags(target.schema.tags | meanings)  # first, so that an interrupted write can be repeated
        positions = {key: position for position, key in enumerate(tags.ids)}

        def tagged(row: Row) -> Row:
            advance(1)
            if (at := positions.get(row["id"])) is None:
                return row
            return row | {fields[name]: "" if each[at] is None else each[at] for name, each in tags.values.items()}

        with progress.step("Writing the tags") as advance:
            target.rewrite("", tagged)
    return fields


def _free_fields(names: Sequence[str], target: Target, schema: Schema) -> dict[str, str]:
    fields = {name: field_name(name) for name in names}
    if len(set(fields.values())) < len(fields):
        raise InputError("Two of the groups and tags would get the same field. Rename one.")
    for field in set(fields.values()) - set(schema.tags):
        if next(target.known(f"exists $meta[{literal(field)}]", ["id"]), None):
            raise InputError(
                f"The field {field!r} holds your metadata, and a tag would replace it. Choose another name, as in "
                f"--group {field}_seen=..., or remove the field with `clipcut ingest ... --set {field}=`."
            )
    return fields
