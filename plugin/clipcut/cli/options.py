"""Options that several commands share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_URI, DUPLICATE_DISTANCE
from clipcut.errors import InputError
from clipcut.support.placement import DEVICE_VARIABLE, placement

if TYPE_CHECKING:
    from clipcut.searcher import Searcher

MODEL_HELP = "An open_clip model: ARCHITECTURE/WEIGHTS, ARCHITECTURE/path/to/checkpoint or hf-hub:ORG/REPO."

Filter = Annotated[str, typer.Option(help="A Milvus expression. Only rows that satisfy it are fitted and returned.")]
CutoffFile = Annotated[Path | None, typer.Option("--cutoff", help="Apply a saved cutoff in place of a prompt.")]
Model = Annotated[str | None, typer.Option(envvar="CLIPCUT_MODEL", help=MODEL_HELP, show_default="the collection's")]


def _choose_device(name: str | None) -> str | None:
    """A command owns its process, so one choice holds for every model that it loads."""
    os.environ[DEVICE_VARIABLE] = placement(name).device
    return name


Device = Annotated[
    str | None,
    typer.Option(
        envvar=DEVICE_VARIABLE,
        help="Where models run: cpu, cuda, cuda:N or mps.",
        show_default="a GPU that works, or else the CPU",
        callback=_choose_device,
    ),
]


def in_panel(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


Report = Annotated[Path | None, in_panel("Files", "Write one HTML file with thumbnails.")]
_URI_HELP = "A path ending in .db for embedded Milvus, or http(s)://HOST:PORT/DATABASE for a server."


@dataclass(frozen=True)
class Database:
    uri: Annotated[str, in_panel("Connection", _URI_HELP, envvar="CLIPCUT_URI")] = DEFAULT_URI
    token: Annotated[
        str, in_panel("Connection", "USER:PASSWORD or an API key.", envvar="CLIPCUT_TOKEN", show_default=False)
    ] = field(default="", repr=False)


@dataclass(frozen=True)
class Collection(Database):
    collection: Annotated[str, in_panel("Connection", "The collection's name.", envvar="CLIPCUT_COLLECTION")] = (
        DEFAULT_COLLECTION
    )


@dataclass(frozen=True)
class SearchedCollection(Collection):
    model: Model = None
    vector_field: Annotated[str | None, typer.Option(help="Which vector field to search, if there are several.")] = None
    path_field: Annotated[
        str | None,
        typer.Option(envvar="CLIPCUT_PATH_FIELD", help="The field that names each row's file.", show_default="path"),
    ] = None
    device: Device = None

    def open(self) -> "Searcher":
        from clipcut.searcher import Searcher

        return Searcher.open(
            self.uri,
            self.collection,
            token=self.token,
            model=self.model,
            vector_field=self.vector_field,
            path_field=self.path_field,
        )


def _term(name: str, help: str) -> Any:
    return in_panel("Further terms, each repeatable", help, name, metavar="PROMPT")


@dataclass(frozen=True)
class FurtherTerms:
    """Named as the arguments of `Searcher.search` are."""

    and_: Annotated[list[str] | None, _term("--and", "Hits must match this too.")] = None
    or_: Annotated[list[str] | None, _term("--or", "Hits may match this instead of the prompt.")] = None
    not_: Annotated[list[str] | None, _term("--not", "Hits must not match this.")] = None
    versus: Annotated[list[str] | None, _term("--versus", "Hits must be nearer to the prompt than to this.")] = None


@dataclass(frozen=True)
class Thinning:
    dedupe: Annotated[bool, in_panel("After the cut", "Drop near-duplicates.", "--dedupe")] = False
    dedupe_distance: Annotated[
        float | None,
        in_panel(
            "After the cut",
            "Drop hits within this cosine distance of a nearer one.",
            show_default=f"{DUPLICATE_DISTANCE} with --dedupe",
        ),
    ] = None
    max_per: Annotated[
        list[str] | None,
        in_panel("After the cut", "Keep the N nearest hits for each value of a field.", metavar="FIELD=N"),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those of `Searcher.search`."""
        for name, cap in (caps := pairs("--max-per", self.max_per)).items():
            if not cap.isdecimal():
                raise InputError(f"--max-per takes FIELD=N, such as folder=50, not {name}={cap}.")
        return {"dedupe": self.dedupe_distance or self.dedupe, "max_per": {name: int(caps[name]) for name in caps}}


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    for text in given or ():
        if "=" not in text.lstrip("="):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given or ())}


def format_for(asked: str | None, output: Path | None, formats: Sequence[str], usual: str = "table") -> str:
    """The format asked for or, without one, the one that the output's ending names."""
    ending = output.suffix.lower().lstrip(".") if output else ""
    if asked or ending in ("", "txt"):
        return asked or usual
    if ending not in formats:
        endings = ", ".join(f".{each}" for each in formats if each not in ("table", "paths"))
        raise InputError(f"Cannot tell the format of {output}. End it in {endings} or .txt, or give --format.")
    return ending
