"""Options that several commands share."""

from typing import Annotated

import typer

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


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    for text in given or ():
        if "=" not in text.lstrip("="):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given or ())}
