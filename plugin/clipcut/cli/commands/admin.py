"""`clipcut collections`, `info`, `drop` and `cache`."""

from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from clipcut.cli import options, terminal
from clipcut.errors import ClipcutError, MissingError
from clipcut.store import catalog, layout
from clipcut.store.connection import embedded_path, shown
from clipcut.store.layout import REGIONS_FORMAT_PROPERTY, regions_name


def _infos(database: options.Database, name: str | None = None) -> list[catalog.CollectionInfo]:
    from clipcut.store.opening import infos_at

    return infos_at(database.uri, database.token, name)


def _regions_of(database: options.Database, pictures: layout.Schema) -> catalog.CollectionInfo | None:
    with suppress(MissingError):
        for found in _infos(database, regions_name(pictures.name)) if pictures.model else ():
            return found if REGIONS_FORMAT_PROPERTY in found.schema.properties else None
    return None


def _rows(info: catalog.CollectionInfo) -> str:
    return "not loaded" if info.rows is None else f"{info.rows:,}"


def collections(database: options.Database) -> None:
    """List the collections, with their row counts and models."""
    infos = _infos(database)
    for found in infos:
        holds = "regions" if REGIONS_FORMAT_PROPERTY in found.schema.properties else found.schema.model
        terminal.print_labelled(found.schema.name, f"{_rows(found):>12}  {holds or 'no model recorded'}")
    if not infos:
        terminal.say("There are no collections. Make one with `clipcut ingest`.")


def info(target: options.Collection) -> None:
    """Show a collection's rows, model, preprocessing, format, fields and stored tags."""
    (found,) = _infos(target, target.collection)
    schema = found.schema
    terminal.print_labelled("collection", schema.name)
    terminal.print_labelled("rows", _rows(found))
    if regions := _regions_of(target, schema):
        terminal.print_labelled("with regions", _rows(regions))
    terminal.print_labelled("model", schema.model or "not recorded")
    terminal.print_labelled("preprocessing", schema.properties.get(layout.PREPROCESSING_PROPERTY, "not recorded"))
    terminal.print_labelled("format", schema.properties.get(layout.FORMAT_PROPERTY, "not made by clipcut"))
    for field in schema.fields:
        details = f"({field.dimension})" if field.dimension else " (key)" if field.is_key else ""
        terminal.print_labelled("field", f"{field.name}: {field.type.lower()}{details}")
    for name, meaning in schema.tags.items():
        values = f"whether it shows {meaning}" if isinstance(meaning, str) else f"{', '.join(meaning)} or empty"
        terminal.print_labelled("tag", f"{name}: {values}")


def drop(
    name: Annotated[str | None, typer.Argument(help="The collection.", show_default="--collection")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    *,
    target: options.Collection,
) -> None:
    """Delete a collection, with its regions. The image files and the labels stay."""
    from clipcut.store.opening import drop_at

    uri, token, name = target.uri, target.token, target.collection if name is None else name
    (found,) = _infos(target, name)
    if not yes:
        typer.confirm(f"Delete collection {name!r} (rows: {_rows(found)}) from {shown(uri)}?", abort=True, err=True)
    _note_labelled_files(uri, token, name)
    regions = _regions_of(target, found.schema)
    for each in (regions.schema.name, name) if regions else (name,):
        drop_at(uri, token, each)
    terminal.say(f"Deleted {name!r}.")


def _note_labelled_files(uri: str, token: str, name: str) -> None:
    """Loading labels records their files beside their vectors. They need that to count under another model."""
    from clipcut.labels.book import LabelBook
    from clipcut.labels.saved import SavedLabels
    from clipcut.store.opening import store_at

    with suppress(ClipcutError), ExitStack() as exits:  # a collection that cannot be searched can still be dropped
        store = store_at(uri, token, name, exits)
        if store.place and store.describe().schema.model and LabelBook(embedded_path(uri)).read():
            SavedLabels(store.select(), store.place).load()


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete everything in it.")] = False) -> None:
    """Show or clear the cache. It holds only what can be computed again."""
    from clipcut.support import cache as entries

    if clear:
        entries.clear()
    terminal.print_labelled("folder", entries.folder())
    terminal.print_labelled(
        "size", f"{entries.size_bytes() / 1e6:,.0f} MB of at most {entries.limit_bytes() / 1e6:,.0f} MB"
    )
