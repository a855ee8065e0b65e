"""`clipcut tag` and `overview`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import clipcut
from clipcut.cli import options, terminal
from clipcut.errors import InputError
from clipcut.output import records

if TYPE_CHECKING:
    from clipcut.search.tags import Tags

_TAG_FORMATS = ("csv", "json", "parquet")


def tag(
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="Give each picture the one of these prompts that fits it, or none."),
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="PROMPT", help="Say yes or no for each picture.")] = None,
    filter: options.Filter = "",
    output: Annotated[
        Path | None, typer.Option(help="Write each picture's tags to this .csv, .json or .parquet file.")
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Store the tags in the collection, so that --filter can use them.")
    ] = False,
    *,
    source: options.SearchedCollection,
) -> None:
    """Tag every picture, for example with its weather, and print the counts.

    For each two groups, a table shows which combinations the collection has. Saved labels are used.

    Example: clipcut tag --group weather=fog,rain,snow --group light=day,night --tag truck --write
    """
    from clipcut.output.surveys import tag_tables
    from clipcut.store.writer import check_own

    groups = {
        name: re.split(r"\s*[,;|]\s*", text.strip(",; ")) for name, text in options.pairs("--group", group).items()
    }
    if len(groups) < len(group or ()):
        raise InputError("Two groups have the same name. Give each its own.")
    terminal.check_outputs(output)
    format = options.format_for(None, output, _TAG_FORMATS, "csv")
    with source.open() as searcher:
        if write:
            check_own(searcher.layout.schema)
        tags = searcher.tag(groups=groups, tags=[each.strip() for each in tag or ()], filter=filter)
        if output:
            terminal.emit(_as_file(tags, format), output)
    fields = clipcut.write_tags(tags, source.uri, token=source.token) if write else {}
    terminal.emit(tag_tables(tags))
    for name, field in list(fields.items())[:1]:
        value = f'"{groups[name][0]}"' if name in groups else "true"
        terminal.say(
            f"Stored as fields: {', '.join(fields.values())}. Try: clipcut search --filter '{field} == {value}'"
        )


def _as_file(tags: "Tags", format: str) -> bytes:
    rows = tags.records()
    names = list(dict.fromkeys(name for row in rows for name in row if name not in tags.values)) or ["path"]
    if format == "json":
        return records.to_json([row | {"id_str": str(key)} for row, key in zip(rows, tags.ids, strict=True)])
    return (records.to_csv if format == "csv" else records.to_parquet)(rows, [*names, *tags.values])


def overview(
    filter: options.Filter = "",
    format: Annotated[Literal["table", "json"], typer.Option(help="How to print it.")] = "table",
    report: options.Report = None,
    *,
    source: options.SearchedCollection,
) -> None:
    """Say what a collection holds: its kinds of picture, its near-duplicates and its oddest pictures.

    Example: clipcut overview --report overview.html
    """
    from clipcut.output.surveys import overview_text

    terminal.check_outputs(report)
    terminal.check_ending(report, ".html")
    found = source.open().overview(filter=filter)
    if report:
        clipcut.save_overview(found, report)
    terminal.emit(records.to_json(found.to_dict()) if format == "json" else overview_text(found))
