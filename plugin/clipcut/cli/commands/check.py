"""`clipcut requirements check`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import clipcut
from clipcut import reliability
from clipcut.cli import options, terminal
from clipcut.cli.commands import requirements as shared
from clipcut.cli.options import in_panel
from clipcut.errors import InputError
from clipcut.output import records
from clipcut.reliability.settings import DEFAULTS, Settings
from clipcut.support import process
from clipcut.support.text import printable

if TYPE_CHECKING:
    from clipcut.reliability import Outcome
    from clipcut.reliability.verdicts.bootstrap import Part

EXIT_CODES = {"satisfied": 0, "violated": 3, "inconclusive": 4}

_IMAGES, _MODEL, _METHOD = "Images", "The model under check", "Sampling and verdicts"


def check(
    prompt: Annotated[str | None, typer.Argument(help="Check on the images that this search finds.")] = None,
    images: Annotated[
        list[Path] | None, in_panel(_IMAGES, "Check on this exported set, folder or file.", metavar="PATH")
    ] = None,
    refined: Annotated[
        bool, in_panel(_IMAGES, "Use the answers that you gave in review or refine.", "--refined")
    ] = False,
    method: Annotated[Literal["auto", "paper"], in_panel(_IMAGES, "How the search finds its threshold.")] = "auto",
    filter: options.Filter = "",
    annotations: shared.Annotations = None,
    component: Annotated[
        str | None,
        in_panel(
            _MODEL,
            "Your own module:function, a Hugging Face detector, a timm classifier, or 'retrieval' to check the search.",
            metavar="MODEL",
        ),
    ] = None,
    export: Annotated[
        Path | None,
        in_panel(_MODEL, "Write the degraded images here, for a model that runs elsewhere.", metavar="FOLDER"),
    ] = None,
    predictions: Annotated[
        Path | None, in_panel(_MODEL, "That model's results on the exported images, in COCO's format.")
    ] = None,
    rename: Annotated[list[str] | None, in_panel(_MODEL, "Call a label by another name.", metavar="OLD=NEW")] = None,
    min_score: Annotated[float, in_panel(_MODEL, "Detections with a lower score do not count.")] = DEFAULTS.min_score,
    component_version: Annotated[
        str | None, in_panel(_MODEL, "Name the version of a module:function, to keep its predictions for later runs.")
    ] = None,
    fresh: Annotated[bool, in_panel(_MODEL, "Do not resume from cached predictions.", "--fresh")] = False,
    task: Annotated[
        shared.TaskName | None,
        in_panel(
            "Requirements", "What the model does.", show_default="classification for timm and retrieval, else detection"
        ),
    ] = None,
    margin: Annotated[
        float, in_panel(_METHOD, "How far a score, from 0 to 1, may drop on degraded images.")
    ] = DEFAULTS.margin,
    strict: Annotated[
        bool,
        in_panel(
            _METHOD, "Compare precision and recall at five detection scores, and not only at --min-score.", "--strict"
        ),
    ] = False,
    copies: Annotated[
        int, in_panel(_METHOD, "How many degraded copies to make of each image, for each threshold.")
    ] = DEFAULTS.copies,
    sample: Annotated[int | None, in_panel(_METHOD, "Check only this many images, chosen at random.")] = None,
    epsilon: Annotated[
        float | None,
        in_panel(
            _METHOD,
            "For --kind pp: copies with at most this visual change are the baseline.",
            show_default="the change that a tenth of the copies stay within",
        ),
    ] = None,
    group_by: Annotated[
        str | None,
        in_panel(
            _METHOD,
            "Count images that share this field, or 'folder', as one source.",
            metavar="FIELD",
            show_default="a video's frames, and files that look alike",
        ),
    ] = None,
    full_size: Annotated[
        bool, in_panel(_METHOD, "Measure visual change at full size, not at 500 pixels.", "--full-size")
    ] = False,
    seed: Annotated[int, in_panel(_METHOD, "The seed of all random choices.")] = DEFAULTS.seed,
    report: options.Report = None,
    *,
    required: shared.RequirementOptions,
    out: shared.Output,
    source: options.SearchedCollection,
) -> None:
    """Degrade images, run a model on them, and say whether it holds up.

    The exit code is 0 if all requirements are satisfied, 3 if one is violated, and 4 if the check is inconclusive.

    Example: clipcut requirements check --images people --component facebook/detr-resnet-50 --class person
    --transformation frost
    """
    is_retrieval, class_ = component == "retrieval", required.class_
    if (prompt is None) == (not images) or (is_retrieval and (images or refined or rename or len(class_ or ()) > 1)):
        raise InputError("Give either a PROMPT or --images. Retrieval takes a PROMPT alone, and at most one --class.")
    if (images and (refined or filter)) or (method != "auto" and (images or refined)):
        raise InputError("--refined, --filter and --method are for a PROMPT, and --refined has its own method.")
    if bool(component) == bool(export) or (predictions and not export):
        raise InputError("Give a --component or, for a model elsewhere, --export FOLDER and later --predictions too.")
    terminal.check_outputs(report)
    terminal.check_ending(report, ".html")
    process.keep_freed_memory()
    settings = Settings(
        margin=margin,
        copies=copies,
        seed=seed,
        epsilon=epsilon,
        min_score=min_score,
        strict=strict,
        side=None if full_size else DEFAULTS.side,
        sample=sample,
        group_by=group_by,
        fresh=fresh,
    )
    task = task or (
        "classification" if is_retrieval or (component or "").startswith(("timm/", "timm:")) else "detection"
    )
    requirements = required.generate(task, None if is_retrieval else class_)
    common: dict[str, Any] = {"annotations": annotations, "settings": settings}
    chosen: Any = images
    if prompt is not None:
        searcher = source.open()
        chosen = None if is_retrieval else _hits(searcher, prompt, method, filter, refined)
    if export and not predictions:
        index = reliability.export_degraded(requirements, chosen, export, **common)
        terminal.say(f"Run your model on the images in {index}. Then repeat this command with --predictions FILE.")
        return
    with redirect_stdout(sys.stderr):  # a component's own prints must not spoil the result
        if is_retrieval and prompt is not None:
            common |= {"method": method, "filter": filter, "label": class_[0] if class_ else None}
            outcome = reliability.check_retrieval(requirements, searcher, prompt, **common)
        else:
            judged: Any = reliability.read_predictions(export, predictions) if export and predictions else component
            common |= {"rename": options.pairs("--rename", rename), "cache_key": component_version}
            outcome = reliability.check(requirements, chosen, judged, **common)
    _write(outcome, out.chosen_format, out.output)
    if report:
        reliability.save_report(outcome, report)
    raise typer.Exit(EXIT_CODES[outcome.verdict])


def _hits(searcher: "clipcut.Searcher", prompt: str, method: str, filter: str, refined: bool) -> "clipcut.SearchResult":
    from clipcut.cli.commands.search import with_saved_labels
    from clipcut.output.formats import summary

    if refined:
        result = with_saved_labels(searcher, prompt, filter=filter, output_fields=())
    else:
        result = searcher.search(prompt, method=method, filter=filter, output_fields=())
    if result.ids:
        terminal.say(summary(result))
        terminal.warn_if_gone(result)
    return result


def _for_people(part: "Part") -> dict[str, Any]:
    return {
        "requirement": part.requirement.describe(),
        "visual change up to": f"{part.requirement.threshold:g}",
        "drop": None if part.distance is None else f"{part.distance:.3f}",
        "likely range": None if part.distance is None else f"{part.lower:.3f} to {part.upper:.3f}",
        "verdict": part.verdict,
    }


def _write(outcome: "Outcome", format: str, output: Path | None) -> None:
    rows = [part.document() for part in outcome.parts]
    sentences = [*outcome.remarks(), outcome.summary()]
    if format == "table":
        ending = "".join(f"\n{printable(each)}" for each in sentences) + "\n"
        lines = list(map(_for_people, outcome.parts))
        terminal.emit(records.to_table(lines, list(lines[0])) + ending.encode(), output)
    else:
        terminal.emit(
            records.to_json(outcome.document()) if format == "json" else records.to_csv(rows, list(rows[0])), output
        )
    for sentence in sentences if output or format != "table" else ():
        terminal.say(sentence)
