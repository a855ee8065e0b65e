"""`clipcut ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from clipcut.cli import options, terminal
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_URI


def ingest(
    sources: Annotated[list[Path], typer.Argument(help="Folders and image files.")],
    model: options.Model = None,
    uri: options.Uri = DEFAULT_URI,
    token: options.Token = "",
    collection: options.Collection = DEFAULT_COLLECTION,
) -> None:
    """Embed images and store them in Milvus.

    Example: clipcut ingest ~/frames
    """
    from clipcut.store.connection import connect
    from clipcut_ingest import ingest_images

    report = ingest_images(connect(uri, token, create=True), collection, sources, model=model)
    terminal.say(f"Stored {report.stored:,} pictures in {collection!r}; skipped {len(report.skipped):,}.")
