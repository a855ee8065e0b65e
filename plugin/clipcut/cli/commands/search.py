"""`clipcut search`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

import clipcut
from clipcut.cli import options, terminal
from clipcut.cli.result_files import ResultFiles
from clipcut.errors import InputError
from clipcut.support import progress
from clipcut.support.files import is_stream, write_file, writing

if TYPE_CHECKING:
    from clipcut.search.result import SearchResult

Format = Literal["table", "paths", "json", "csv", "parquet"]


def search(
    prompt: Annotated[str | None, typer.Argument(help="What to look for.")] = None,
    image: Annotated[list[Path] | None, typer.Option(help="Look for pictures like this one. Can be repeated.")] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X0,Y0,X1,Y1", help="Look for the object in this part of each --image, as fractions."),
    ] = None,
    cutoff: options.CutoffFile = None,
    method: Annotated[Literal["auto", "paper"], typer.Option(help="How to find the threshold.")] = "auto",
    prefer: Annotated[
        Literal["precision", "balanced", "recall"], typer.Option(help="Fewer wrong hits, or fewer missed ones.")
    ] = "balanced",
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Show the nearest N whatever the cut, and which match.")
    ] = None,
    refined: Annotated[bool, typer.Option("--refined", help="Use the labels saved by review and refine.")] = False,
    filter: options.Filter = "",
    partition: Annotated[list[str] | None, typer.Option(help="Search only this partition. Can be repeated.")] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="On a huge server collection, fit on a sample. May miss hits.")
    ] = False,
    format: Annotated[
        Format | None, typer.Option(help="How to write the hits.", show_default="by --output's ending, or table")
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(help="Also write this field ('*' for all). Can be repeated.")
    ] = None,
    null: Annotated[bool, typer.Option("--null", help="End each path with NUL, for xargs -0.")] = False,
    output: Annotated[Path | None, typer.Option(help="Write the hits to this file, and a manifest beside it.")] = None,
    *,
    further: options.FurtherTerms,
    thinning: options.Thinning,
    files: ResultFiles,
    source: options.SearchedCollection,
) -> None:
    """Print the pictures that match: all of them, or none.

    Example: clipcut search fog --and night --dedupe --copy-to fog-at-night
    """
    from clipcut.cli.advice import next_steps
    from clipcut.media.locations import place_names

    if (prompt is not None or bool(image)) == bool(cutoff):
        raise InputError("Say what to look for with a PROMPT or --image, or else give a saved --cutoff.")
    terminal.check_outputs(output)
    chosen_format = options.format_for(format or ("paths" if null else None), output, get_args(Format))
    pictures = _examples(image or [], box or [])
    query: Any = clipcut.SavedCutoff.load(cutoff) if cutoff else pictures if prompt is None else prompt
    examples = [pictures] if pictures and prompt is not None else []
    terms: dict[str, Any] = vars(further) | {"and_": [*(further.and_ or ()), *examples]}
    searcher = source.open()
    shared: dict[str, Any] = {
        "filter": filter,
        "partitions": partition,
        "output_fields": place_names(searcher.layout) + (field or []),
        "top": top,
        **thinning.arguments(),
    }
    if not refined:
        result = searcher.search(query, method=method, prefer=prefer, approximate=approximate, **terms, **shared)
    elif cutoff or approximate or (method, prefer) != ("auto", "balanced"):
        raise InputError("--refined fits its own cut, so it takes no --cutoff, --approximate, --method or --prefer.")
    else:
        result = with_saved_labels(searcher, query, **terms, **shared)
    files.write(result)
    terminal.warn_if_gone(result)
    _write_hits(result, chosen_format, null, output)
    for advice in [] if cutoff else next_steps(result, is_prompt=prompt is not None):
        terminal.say(advice)


def _examples(images: list[Path], boxes: list[str]) -> list[Any]:
    if boxes and len(boxes) != len(images):
        raise InputError(f"Give one --box for each --image, in the same order, not {len(boxes)} for {len(images)}.")
    corners: list[Any] = [tuple(re.split(r"[,\s]+", box.strip("[]() "))) for box in boxes]
    return list(map(clipcut.Crop, images, corners)) if boxes else images


def with_saved_labels(searcher: "clipcut.Searcher", query: Any, **options: Any) -> "SearchResult":
    if not (result := searcher.refine(query, **options)).labels:
        raise InputError(f"No labels are saved for {result.meaning!r}. Give some with `clipcut review`.")
    return result


def _write_hits(result: "SearchResult", format: str, null: bool, output: Path | None) -> None:
    from clipcut.output.formats import FORMATS, as_paths, summary

    with progress.step("Formatting"):
        data = as_paths(result, b"\0") if null and format == "paths" else FORMATS[format](result)
    if output and not is_stream(output):
        from clipcut.output.records import to_json
        from clipcut.output.sets import manifest

        with writing(output) as file:  # a full disk must not leave new hits beside an old manifest
            file.write(data)
            file.flush()
            write_file(f"{output}.manifest.json", to_json(manifest(result)))
    else:
        terminal.emit(data, output)
    if output or format != "table":
        terminal.say(summary(result))
