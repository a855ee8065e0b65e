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

MODEL_HELP = "The open_clip model: ARCHITECTURE/WEIGHTS, ARCHITECTURE/path/to/checkpoint or hf-hub:ORG/REPO."
CONNECTION, FILES = "Which collection", "Files to write"

Filter = Annotated[
    str,
    typer.Option(
        metavar="EXPRESSION", help="""Use only the rows that satisfy this Milvus filter, such as 'camera == "front"'."""
    ),
]
CutoffFile = Annotated[
    Path | None, typer.Option("--cutoff", help="In place of a prompt, apply a cutoff that --save-cutoff wrote.")
]


def _choose_device(name: str | None) -> str | None:
    """A command owns its process, so one choice holds for every model that it loads."""
    os.environ[DEVICE_VARIABLE] = placement(name).device
    return name


Device = Annotated[
    str | None,
    typer.Option(
        envvar=DEVICE_VARIABLE,
        metavar="DEVICE",
        help="Where models run: cpu, cuda, cuda:N or mps.",
        show_default="a GPU that works, or else the CPU",
        callback=_choose_device,
    ),
]


def in_panel(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


Report = Annotated[Path | None, in_panel(FILES, "Write a report with thumbnails, as one HTML file.")]
_URI_HELP = "A path ending in .db for a local database, or http(s)://HOST:PORT/DATABASE for a Milvus server."


@dataclass(frozen=True)
class Database:
    uri: Annotated[str, in_panel(CONNECTION, _URI_HELP, metavar="URI", envvar="CLIPCUT_URI")] = DEFAULT_URI
    token: Annotated[
        str,
        in_panel(
            CONNECTION,
            "For a server: USER:PASSWORD or an API key.",
            metavar="TOKEN",
            envvar="CLIPCUT_TOKEN",
            show_default=False,
        ),
    ] = field(default="", repr=False)


@dataclass(frozen=True)
class Collection(Database):
    collection: Annotated[
        str, in_panel(CONNECTION, "The collection's name.", metavar="NAME", envvar="CLIPCUT_COLLECTION")
    ] = DEFAULT_COLLECTION


@dataclass(frozen=True)
class SearchedCollection(Collection):
    model: Annotated[
        str | None,
        in_panel(CONNECTION, MODEL_HELP, metavar="MODEL", envvar="CLIPCUT_MODEL", show_default="the collection's"),
    ] = None
    vector_field: Annotated[
        str | None, in_panel(CONNECTION, "Which vector field to search, if there are several.", metavar="FIELD")
    ] = None
    path_field: Annotated[
        str | None,
        in_panel(
            CONNECTION,
            "The field that names each row's file.",
            metavar="FIELD",
            envvar="CLIPCUT_PATH_FIELD",
            show_default="path",
        ),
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
    return in_panel("Combining prompts", help, name, metavar="PROMPT")


@dataclass(frozen=True)
class FurtherTerms:
    """Named as the arguments of `Searcher.search` are."""

    and_: Annotated[list[str] | None, _term("--and", "Hits must match this too.")] = None
    or_: Annotated[list[str] | None, _term("--or", "Hits may match this instead of the prompt.")] = None
    not_: Annotated[list[str] | None, _term("--not", "Hits must not match this.")] = None
    versus: Annotated[
        list[str] | None, _term("--versus", "A look-alike. Hits must be nearer to the prompt than to this.")
    ] = None


@dataclass(frozen=True)
class Thinning:
    dedupe: Annotated[bool, in_panel("Thinning the hits", "Drop near-duplicates.", "--dedupe")] = False
    dedupe_distance: Annotated[
        float | None,
        in_panel(
            "Thinning the hits",
            "Drop a hit that is within this cosine distance of a better hit.",
            show_default=f"{DUPLICATE_DISTANCE} with --dedupe",
        ),
    ] = None
    max_per: Annotated[
        list[str] | None,
        in_panel(
            "Thinning the hits", "Keep the N best hits for each value of a field, as in folder=50.", metavar="FIELD=N"
        ),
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
