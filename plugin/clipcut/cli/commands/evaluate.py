"""`clipcut evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from clipcut.cli import options, terminal


def evaluate(
    labels: Annotated[
        Path,
        typer.Argument(help="A CSV file of paths or ids with labels, or a folder with a subfolder for each label."),
    ],
    prompt: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Evaluate only this label.")] = None,
    filter: options.Filter = "",
    format: Annotated[Literal["table", "json", "csv"], typer.Option(help="How to print the scores.")] = "table",
    plot: Annotated[Path | None, typer.Option(help="Draw the distances by label, and ROC curves.")] = None,
    *,
    source: options.SearchedCollection,
) -> None:
    """Measure how well searches do on pictures that you have labelled.

    It scores the methods auto and paper, and `best`: the highest F1 that any threshold gives, found with your labels.

    Example: clipcut evaluate labels.csv --plot scores.png
    """
    from clipcut import evaluation
    from clipcut.output import records

    terminal.check_outputs(plot)
    found = evaluation.evaluate(source.open(), labels, prompts=prompt or (), filter=filter)
    rows = [
        {"prompt": scored.prompt, "method": method, **asdict(scores)}
        for scored in found.prompts
        for method, scores in scored.scores.items()
    ]
    if format == "json":
        counts = {"labelled": found.labelled, "total": found.total, "unmatched": found.unmatched}
        terminal.emit(records.to_json(counts | {"scores": rows}))
    else:
        terminal.emit((records.to_csv if format == "csv" else records.to_table)(rows, list(rows[0])))
    terminal.say(f"Scored on the {found.labelled:,} labelled rows of {found.total:,}.")
    if found.unmatched:
        some = ", ".join(found.unmatched[:5])
        terminal.say(f"{len(found.unmatched):,} labels match no row (--format json lists all): {some}")
    if plot:
        from clipcut.evaluation.plots import save_evaluation_plot

        save_evaluation_plot(found, plot)
