"""`clipcut demo`."""

from pathlib import Path
from typing import Annotated

import typer

from clipcut.cli import options, terminal


def demo(
    folder: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to put the drawn scenes.")] = Path(
        "clipcut-demo"
    ),
    # Not from CLIPCUT_COLLECTION: drawings must not land among a user's real frames.
    collection: Annotated[str, typer.Option(metavar="NAME", help="The collection for the drawn scenes.")] = "demo",
    *,
    database: options.Database,
) -> None:
    """Try clipcut without data: draw road scenes, search them, and compare the hits with the truth."""
    from clipcut.demo.scenes import WEATHERS, write_scenes
    from clipcut.ingest import ingest_images
    from clipcut.searcher import Searcher

    truth = write_scenes(folder)
    terminal.say(f"Drew {len(truth)} synthetic road scenes in {folder}. They show how clipcut works, not how well.")
    terminal.say("Embedding them. The first run downloads the model (1.5 GB).")
    ingest_images(database.uri, collection, list(truth), token=database.token)
    searcher = Searcher.open(database.uri, collection, token=database.token).warm_up()
    print(f"{'prompt':<12}{'drawn':>6}{'found':>7}{'right':>7}{'wrong':>7}{'missed':>8}  status")
    for prompt in (*WEATHERS, "giraffe"):
        result = searcher.search(prompt)
        found = [truth.get(Path(hit.fields["path"])) for hit in result.hits]
        drawn, right = list(truth.values()).count(prompt), found.count(prompt)
        counts = f"{drawn:>6}{len(found):>7}{right:>7}{len(found) - right:>7}{drawn - right:>8}"
        print(f"{prompt:<12}{counts}  {result.cutoff.status}")
    terminal.say(f"Try: clipcut search fog --collection {collection} --plot fog.png")
