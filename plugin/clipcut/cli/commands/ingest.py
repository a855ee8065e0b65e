"""`clipcut ingest`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from clipcut.cli import options, terminal
from clipcut.defaults import DEFAULT_MODEL
from clipcut.errors import InputError
from clipcut.support import process
from clipcut.support.text import printable

MAX_LIST_BYTES = 2**29


def ingest(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Folders, images, videos, archives, .npy or Parquet files, patterns or s3:// URLs. "
            "With -, a list of paths is read from standard input."
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            envvar="CLIPCUT_MODEL",
            help=options.MODEL_HELP,
            show_default=f"the collection's, or {DEFAULT_MODEL}",
        ),
    ] = None,
    regions: Annotated[
        bool,
        typer.Option(
            "--regions", help="Also embed parts of each picture, to find small objects. Takes up to four times as long."
        ),
    ] = False,
    fps: Annotated[
        float | None, typer.Option(help="Frames to take from each second of video.", show_default="1")
    ] = None,
    bit_depth: Annotated[
        int | None, typer.Option(help="How many bits of a 16-bit image are in use.", show_default="detected")
    ] = None,
    metadata: Annotated[
        Path | None,
        typer.Option(help="Give pictures the fields in this CSV, JSON Lines or Parquet table, by its path column."),
    ] = None,
    constants: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Give every picture this field.")
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="NAME=TYPE", help="Make a field text, number, boolean or date."),
    ] = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="For N machines: take only part I of the files, counted from 0.")
    ] = "0/1",
    prune: Annotated[bool, typer.Option("--prune", help="Remove rows whose files are gone from the folders.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Let --prune remove whole folders without asking.")] = False,
    moved_from: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where the source folder was before. Its rows and labels follow it."),
    ] = None,
    reuse_stills: Annotated[
        bool,
        typer.Option(help="Skip embedding a video's frame if it has not visibly changed. On by default."),
    ] = True,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Do the work on this Ray cluster, or auto. Needs a Milvus server."),
    ] = None,
    device: options.Device = None,
    *,
    target: options.Collection,
) -> None:
    """Embed new and changed pictures, and store them in Milvus. Safe to interrupt and to repeat.

    Example: clipcut ingest drives/ --fps 2 --set camera=front
    """
    from clipcut.ingest import ingest_images
    from clipcut.support.table_values import typed_value
    from clipcut.support.tables import column_name

    if not (parts := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise InputError(f"--shard takes I/N, such as 0/4, not {shard!r}.")
    process.keep_freed_memory()
    stated = options.pairs("--type", types)
    typed = set(map(column_name, stated))
    given = options.pairs("--set", constants)
    report = ingest_images(
        target.uri,
        target.collection,
        [source for source in sources if source != "-"],
        listed=_listed_paths() if "-" in sources else (),
        token=target.token,
        model=model,
        regions=regions,
        device=device,
        fps=fps,
        bit_depth=bit_depth,
        metadata=metadata,
        constants={name: text if column_name(name) in typed else typed_value(text) for name, text in given.items()},
        types=stated,
        shard=(int(parts[1]), int(parts[2])),
        prune=prune,
        confirm=yes or _ask_before_pruning,
        moved_from=moved_from,
        reuse_stills=reuse_stills,
        ray=ray,
    )
    for name, reason in report.skipped.items():
        terminal.say(f"Skipped {name}: {reason}")
    for folder, rows in report.spared.items():
        terminal.say(
            f"Warning: every stored file of {folder} is gone, as when its disk is not mounted. Its {rows:,} rows were "
            "kept. To remove them, add --yes."
        )
    if report.unmatched:
        terminal.say(f"{len(report.unmatched):,} paths in {metadata} match no file: {', '.join(report.unmatched[:5])}")
    counts = {
        "rows moved": report.moved,
        "files unchanged": report.unchanged,
        "rows with new metadata": report.updated,
        "rows tagged": report.tagged,
        "rows pruned": report.pruned,
        "skipped": len(report.skipped),
        "files of other kinds ignored": report.ignored,
    }
    details = "".join(f", {count:,} {label}" for label, count in counts.items() if count)
    terminal.say(f"{report.stored:,} rows stored in {target.collection!r}{details}.")


def _ask_before_pruning(folder: str, rows: int) -> bool:
    question = f"Every stored file of {folder} is gone. Is its disk mounted, and shall its {rows:,} rows be removed?"
    return sys.stdin.isatty() and typer.confirm(printable(question), err=True)


def _listed_paths() -> list[str]:
    """One path a line or, as `find -print0` writes them, separated by NUL."""
    data = sys.stdin.buffer.read(MAX_LIST_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
    if len(data) > MAX_LIST_BYTES:
        raise InputError(f"The list of paths is past the limit of {MAX_LIST_BYTES // 2**20} MB. Ingest it in parts.")
    return [os.fsdecode(path) for path in (data.split(b"\0") if b"\0" in data else data.splitlines()) if path.strip()]
