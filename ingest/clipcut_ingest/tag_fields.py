"""Stores tags as fields of their rows."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Protocol

from clipcut.errors import CollectionError, InputError
from clipcut.store.connection import Client
from clipcut.store.expressions import has_dynamic, lacks_any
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
        _write([tags], fields, target, "", lambda row, values: row | values)
    return fields


def tag_new_rows(target: Target, shard: tuple[int, int]) -> int:
    """Give the stored tags to the rows that lack them, so that a filter on a tag misses none. Returns how many."""
    from clipcut.searcher import Searcher

    def is_own(row: Row) -> bool:  # another shard may be writing its rows just now
        return bool(row["file_id"] % shard[1] == shard[0])

    target.reopen()
    if not any(map(is_own, target.known(lacking := lacks_any(target.tags), ["file_id"]))):
        return 0
    groups = {field: members for field, members in target.tags.items() if not isinstance(members, str)}
    fields = {field if field in groups else str(meaning): field for field, meaning in target.tags.items()}
    with Searcher(target.client, target.writer.name) as searcher:
        parts = [
            searcher.tag(
                groups={name: groups[name] for name in names if name in groups},
                tags=[name for name in names if name not in groups],
            )
            for names in _within_the_limit({name: len(groups.get(name, [name])) for name in fields})
        ]
        return _write(parts, fields, target, lacking, lambda row, values: values | row if is_own(row) else row)


def _within_the_limit(prompt_counts: Mapping[str, int]) -> list[list[str]]:
    """The names, split among calls of `Searcher.tag`. Several writes may have stored more prompts than one takes."""
    from clipcut.labels.tagging import MAX_PROMPTS

    calls: list[list[str]] = [[]]
    for name, count in prompt_counts.items():
        if count + sum(prompt_counts[each] for each in calls[-1]) > MAX_PROMPTS:
            calls.append([])
        calls[-1].append(name)
    return calls


def _write(
    parts: Sequence[Tagged], fields: Mapping[str, str], target: Target, filter: str, merge: Callable[[Row, Row], Row]
) -> int:
    """`merge` makes the row to store from a row and its tags' fields."""
    positions = [{key: position for position, key in enumerate(tags.ids)} for tags in parts]

    def tagged(row: Row) -> Row:
        advance(1)
        values = {
            fields[name]: "" if each[at] is None else each[at]
            for tags, position_of in zip(parts, positions, strict=True)
            if (at := position_of.get(row["id"])) is not None
            for name, each in tags.values.items()
        }
        return merge(row, values)

    with progress.step("Writing the tags") as advance:
        return target.rewrite(filter, tagged)


def _free_fields(names: Sequence[str], target: Target, schema: Schema) -> dict[str, str]:
    fields = {name: field_name(name) for name in names}
    if len(set(fields.values())) < len(fields):
        raise InputError("Two of the groups and tags would get the same field. Rename one.")
    for field in set(fields.values()) - set(schema.tags):
        if next(target.known(has_dynamic(field), ["id"]), None):
            raise InputError(
                f"The field {field!r} holds your metadata, and a tag would replace it. Choose another name, as in "
                f"--group {field}_seen=..., or remove the field with `clipcut ingest ... --set {field}=`."
            )
    return fields
