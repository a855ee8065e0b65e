"""`clipcut labels export` and `import`."""

from pathlib import Path
from typing import Annotated

import typer

import clipcut
from clipcut.cli import options, terminal


def export(
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
    prompt: Annotated[str | None, typer.Option(help="Only this prompt's labels.")] = None,
    *,
    source: options.SearchedCollection,
) -> None:
    """Write a collection's saved labels to a CSV file.

    Labels whose pictures have changed or are gone are included, and marked in the column set_aside.

    Example: clipcut labels export labels.csv
    """
    terminal.check_outputs(file)
    terminal.check_ending(file, ".csv")
    terminal.say(f"Wrote {clipcut.export_labels(source.open(), file, prompt=prompt):,} labels to {file}.")


def import_(
    file: Annotated[Path, typer.Argument(help="A CSV file with the columns path or id, prompt, and matches.")],
    prompt: Annotated[str | None, typer.Option(help="The prompt, for a file without that column.")] = None,
    *,
    source: options.SearchedCollection,
) -> None:
    """Read labels from a CSV file, and save them for a collection's pictures.

    Example: clipcut labels import labels.csv
    """
    done = clipcut.import_labels(source.open(), file, prompt=prompt)
    for where, reason in done.skipped.items():
        terminal.say(f"Skipped {where}: {reason}")
    replaced = f" {done.replaced:,} replace a saved label with the other answer." if done.replaced else ""
    terminal.say(f"Imported {done.imported:,} labels, and skipped {len(done.skipped):,}.{replaced}")
