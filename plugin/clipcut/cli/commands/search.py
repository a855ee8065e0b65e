"""`clipcut search`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import clipcut
from clipcut.cli import options, terminal
from clipcut.cli.printing import Events, Printing
from clipcut.cli.result_files import ResultFiles
from clipcut.errors import InputError

if TYPE_CHECKING:
    from clipcut.search.result import SearchResult


def search(
    prompt: Annotated[
        str | None, typer.Argument(help="What to look for. Without it, --filter alone chooses the rows.")
    ] = None,
    image: Annotated[list[Path] | None, typer.Option(help="Look for pictures like this one.")] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X0,Y0,X1,Y1", help="Look for the object in this part of an --image. Give its corners from 0 to 1."
        ),
    ] = None,
    cutoff: options.CutoffFile = None,
    method: Annotated[
        Literal["auto", "paper"],
        typer.Option(help="How to find the threshold. paper is the plainer method of 'CLIPping the Limits'."),
    ] = "auto",
    prefer: Annotated[
        Literal["precision", "balanced", "recall"],
        typer.Option(help="Lean to fewer wrong hits (precision), or to fewer missed ones (recall)."),
    ] = "balanced",
    top: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Show the N nearest pictures even if they do not match, and mark those that do."
        ),
    ] = None,
    refined: Annotated[
        bool, typer.Option("--refined", help="Use the answers that you gave in review or refine.")
    ] = False,
    filter: options.Filter = "",
    partition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Search only this Milvus partition.")
    ] = None,
    approximate: Annotated[
        bool,
        typer.Option(
            "--approximate", help="For a huge collection on a server: find the threshold on a sample. It may miss hits."
        ),
    ] = False,
    field: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also print this field of each hit, or '*' for all.")
    ] = None,
    *,
    printing: Printing,
    video: Events,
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
    from clipcut.output.sets import MANIFEST

    has_query = prompt is not None or bool(image)
    if has_query == bool(cutoff) and (cutoff or not (filter.strip() or partition)):
        raise InputError("Say what to look for with a PROMPT or --image, or else give a saved --cutoff or a --filter.")
    if not has_query and not cutoff and (refined or files.save_cutoff):
        raise InputError("A filter alone has no cutoff to refine or to save. Add a PROMPT.")
    if video.are_wanted:
        printing.check_for_events()
    folders = [os.path.realpath(each) for each in (files.copy_to, files.link_to, video.clips_to) if each]
    if len(set(folders)) < len(folders):
        raise InputError("--copy-to, --link-to and --clips-to each need a folder of their own.")
    if printing.output and (printing.output.parent.exists() or os.path.realpath(printing.output.parent) not in folders):
        terminal.check_outputs(printing.output)
    if printing.output and os.path.realpath(printing.output) in [os.path.join(each, MANIFEST) for each in folders]:
        raise InputError(f"Cannot write {printing.output}: that is the set's own manifest. Choose another name.")
    pictures = _examples(image or [], box or [])
    query: Any = clipcut.SavedCutoff.load(cutoff) if cutoff else (pictures or None) if prompt is None else prompt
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
    if printing.suggest_boxes:  # before the export, whose folder could not be used again
        from clipcut.output.handover import check_has_boxes

        check_has_boxes(result)
    files.write(result)
    terminal.warn_if_gone(result)
    printing.write(result, video.of(result), files.copy_to or files.link_to, has_exported=bool(folders))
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
