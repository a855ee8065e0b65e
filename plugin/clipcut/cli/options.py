"""Options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from clipcut.defaults import DUPLICATE_DISTANCE
from clipcut.errors import InputError

MODEL_HELP = "An open_clip model: ARCHITECTURE/WEIGHTS, ARCHITECTURE/path/to/checkpoint or hf-hub:ORG/REPO."
_CONNECTION = "Connection"

Uri = Annotated[
    str,
    typer.Option(
        envvar="CLIPCUT_URI",
        help="A path ending in .db for embedded Milvus, or http(s)://HOST:PORT/DATABASE for a server.",
        rich_help_panel=_CONNECTION,
    ),
]
Token = Annotated[
    str,
    typer.Option(
        envvar="CLIPCUT_TOKEN",
        help="USER:PASSWORD or an API key for the server.",
        show_default=False,
        rich_help_panel=_CONNECTION,
    ),
]
Collection = Annotated[
    str, typer.Option(envvar="CLIPCUT_COLLECTION", help="The collection's name.", rich_help_panel=_CONNECTION)
]
Model = Annotated[
    str | None,
    typer.Option(
        envvar="CLIPCUT_MODEL",
        help=MODEL_HELP,
        show_default="the collection's own",
    ),
]
VectorField = Annotated[str | None, typer.Option(help="Which vector field to search, if there are several.")]
Filter = Annotated[str, typer.Option(help="A Milvus expression. Only rows that satisfy it are fitted and returned.")]

_THINNING, _FILES = "After the cut", "Files"
Dedupe = Annotated[bool, typer.Option("--dedupe", help="Drop near-duplicates.", rich_help_panel=_THINNING)]
DedupeDistance = Annotated[
    float | None,
    typer.Option(
        help="Drop hits within this cosine distance of a nearer one.",
        show_default=f"{DUPLICATE_DISTANCE} with --dedupe",
        rich_help_panel=_THINNING,
    ),
]
MaxPer = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=N", help="Keep the N nearest hits for each value of a field.", rich_help_panel=_THINNING
    ),
]
CutoffFile = Annotated[Path | None, typer.Option("--cutoff", help="Apply a saved cutoff in place of a prompt.")]
CopyTo = Annotated[Path | None, typer.Option(help="Copy the pictures here, with a manifest.", rich_help_panel=_FILES)]
LinkTo = Annotated[Path | None, typer.Option(help="Link the pictures here, with a manifest.", rich_help_panel=_FILES)]
SaveCutoff = Annotated[Path | None, typer.Option(help="Save the cutoff, for other frames.", rich_help_panel=_FILES)]
Plot = Annotated[
    Path | None, typer.Option(help="Draw the histogram, the fit and the threshold.", rich_help_panel=_FILES)
]
Report = Annotated[Path | None, typer.Option(help="Write one HTML file with thumbnails.", rich_help_panel=_FILES)]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    for text in given or ():
        if "=" not in text.lstrip("="):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given or ())}


def format_for(asked: str | None, output: Path | None, formats: Sequence[str]) -> str:
    """The format asked for or, without one, the one that the output's ending names."""
    ending = output.suffix.lower().lstrip(".") if output else ""
    if asked or ending in ("", "txt"):
        return asked or "table"
    if ending not in formats:
        endings = ", ".join(f".{each}" for each in formats if each not in ("table", "paths"))
        raise InputError(f"Cannot tell the format of {output}. End it in {endings} or .txt, or give --format.")
    return ending


def caps(given: list[str] | None) -> dict[str, int]:
    for name, cap in (found := pairs("--max-per", given)).items():
        if not cap.isdecimal():
            raise InputError(f"--max-per takes FIELD=N, such as folder=50, not {name}={cap}.")
    return {name: int(cap) for name, cap in found.items()}
