"""`clipcut doctor`."""

import platform
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING

import typer

from clipcut.cli import options
from clipcut.cli.terminal import print_labelled
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_MODEL
from clipcut.errors import ClipcutError, MissingError
from clipcut.store.connection import REQUEST_TIMEOUT, check_readable, connected, embedded_path, milvus_errors, shown

if TYPE_CHECKING:
    from clipcut.encoder import ModelName
    from clipcut.store.server.audit import Audit

_EXTRAS = {  # the modules that each brings, and what needs them
    "reliability": (("imagecorruptions", "pycocotools"), "frost and masks in `requirements check`"),
    "s3": (("s3fs",), "s3:// sources"),
    "ray": (("ray",), "`ingest --ray`"),
    "langchain": (("langchain_core", "langchain_milvus"), "the LangChain retriever"),
    "llama-index": (("llama_index",), "the LlamaIndex retriever"),
}


def doctor(source: options.SearchedCollection) -> None:
    """Check the installation, the model, the connection, and that searches are complete and exact.

    It only reads. It prints the limits that it finds in the server, and exits 1 if a check fails.
    """
    print_labelled("python", platform.python_version())
    for package in ("clipcut", "pymilvus", "milvus-lite", "openvino", "torch", "open_clip_torch"):
        print_labelled(package, version(package))
    for extra, (modules, purpose) in _EXTRAS.items():
        remedy = f"is not installed. For {purpose}, run: pip install 'clipcut[{extra}]'"
        print_labelled("extra", f"{extra} {'is installed' if all(map(find_spec, modules)) else remedy}")
    with ExitStack() as exits:
        checks = _Checks(source, exits)
        passed = [
            _passes("connection", checks.connection) and _passes("collection", checks.collection),
            _passes("model", checks.model),
        ]
    if not all(passed):
        raise typer.Exit(1)


def _passes(label: str, check: Callable[[], dict[str, str]]) -> bool:
    try:
        lines = check()
    except ClipcutError as error:
        print_labelled(label, f"FAILED. {error}")
        return False
    for line in lines.items():
        print_labelled(*line)
    return True


class _Checks:
    """Each gives the lines to print, by label."""

    def __init__(self, source: options.SearchedCollection, exits: ExitStack) -> None:
        self._source, self._exits = source, exits
        self._model: ModelName | None = None

    def connection(self) -> dict[str, str]:
        if path := embedded_path(self._source.uri):
            if not path.exists():
                return {"connection": f"no database at {path} yet; `clipcut ingest` makes it"}
            check_readable(path)
            return {"connection": f"{path}, an embedded database"}
        with connected(self._source.uri, self._source.token) as client, milvus_errors("tell its version"):
            return {"connection": f"{shown(self._source.uri)}, {client.get_server_version(timeout=REQUEST_TIMEOUT)}"}

    def collection(self) -> dict[str, str]:
        from clipcut.store.layout import ChosenFields
        from clipcut.store.models import model_for
        from clipcut.store.opening import store_at
        from clipcut.store.server.audit import audit
        from clipcut.store.server.store import LiveStore

        source = self._source
        chosen = ChosenFields(source.vector_field, source.path_field)
        store = store_at(source.uri, source.token, source.collection, self._exits, chosen)
        try:
            self._model = model_for(store.describe().schema, source.model)
        except MissingError as error:
            if source.collection != DEFAULT_COLLECTION:
                raise
            return {"collection": f"not checked. {error}"}
        if isinstance(store, LiveStore):
            return _findings(source.collection, audit(store.reader()))
        return {"collection": f"{source.collection!r}, {len(store.select().keys):,} rows, searched from their vectors"}

    def model(self) -> dict[str, str]:
        from clipcut.encoder import encoder_for, parse_model

        encoder = encoder_for(name := self._model or parse_model(self._source.model or DEFAULT_MODEL))
        return {
            "model": f"{name}, dimension {encoder.text_tower.encode(['fog']).shape[1]}",
            "device": f"images on {encoder.image_tower.description}; prompts on {encoder.text_tower.description}",
        }


def _findings(name: str, found: "Audit") -> dict[str, str]:
    from clipcut.store.server.limits import MAX_LIMIT

    limits = {
        "topK": found.limits.top_k if found.limits.top_k < MAX_LIMIT else None,
        "nq": found.limits.queries,
        "rows an answer": found.limits.answer_rows,
    }
    if not found.index.gives_vectors:
        distances = "the server's, unchecked: before Milvus 2.3.10 this index cannot give its vectors safely"
    elif not found.uses_scores:
        distances = "from the vectors, which is slower, since the server's scores do not give them closely enough"
    elif found.score_error:
        distances = f"the server's, and from the vectors within {found.score_error:.1g} of a threshold"
    else:
        distances = "the server's, which are exact"
    compared = f"{found.compared:,} of {found.searched:,} searched rows are within {found.error:.1g} of NumPy's"
    return {
        "collection": f"{name!r}, {found.index.type} {found.index.metric}; all {found.rows:,} rows were listed",
        "distances": distances,
        "checked": f"the distances of {compared}"
        if found.compared
        else f"a search found all of {found.searched:,} rows",
        "limits": ", ".join(f"{label} {value:,}" for label, value in limits.items() if value) or "none was met",
    }
