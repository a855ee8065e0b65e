"""`clipcut search`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from clipcut.cli import options, terminal
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_URI


def search(
    prompt: Annotated[str, typer.Argument(help="What to look for.")],
    method: Annotated[Literal["auto", "paper"], typer.Option(help="How to find the threshold.")] = "auto",
    prefer: Annotated[
        Literal["precision", "balanced", "recall"], typer.Option(help="Fewer wrong hits, or fewer missed ones.")
    ] = "balanced",
    filter: options.Filter = "",
    format: Annotated[Literal["table", "paths", "json", "csv"], typer.Option(help="How to print the hits.")] = "table",
    null: Annotated[bool, typer.Option("--null", help="End each path with NUL, for xargs -0.")] = False,
    output: Annotated[Path | None, typer.Option(help="Write the hits to this file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the histogram, the fit and the threshold.")] = None,
    partition: Annotated[list[str] | None, typer.Option(help="Search only this partition. Can be repeated.")] = None,
    field: Annotated[
        list[str] | None, typer.Option(help="Also print this field ('*' for all). Can be repeated.")
    ] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="On a huge server collection, fit on a sample. May miss hits.")
    ] = False,
    model: options.Model = None,
    vector_field: options.VectorField = None,
    uri: options.Uri = DEFAULT_URI,
    token: options.Token = "",
    collection: options.Collection = DEFAULT_COLLECTION,
) -> None:
    """Print the images that match a prompt.

    Example: clipcut search snow --plot snow.png
    """
    from clipcut.export.formats import FORMATS, as_paths, summary
    from clipcut.search import Searcher
    from clipcut.selection import field_names

    terminal.check_outputs(output, plot)
    if plot:
        from clipcut.report.plots import check_plot_name, save_plot

        check_plot_name(plot)
    searcher = Searcher.open(uri, collection, token=token, model=model, vector_field=vector_field)
    result = searcher.search(
        prompt,
        method=method,
        prefer=prefer,
        filter=filter,
        partitions=partition or (),
        output_fields=field_names(searcher.layout, None) + (field or []),
        approximate=approximate,
    )
    if plot:
        save_plot(result, plot)
    terminal.emit(as_paths(result, b"\0") if null and format == "paths" else FORMATS[format](result), output)
    if output or format != "table":
        terminal.say(summary(result))
