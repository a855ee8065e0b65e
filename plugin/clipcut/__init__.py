"""CLIP search on Milvus that returns only the relevant hits: all of them, or none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clipcut import lazy

if TYPE_CHECKING:
    from clipcut.cutoff import Cutoff as Cutoff
    from clipcut.cutoff import find_cutoff as find_cutoff
    from clipcut.errors import ClipcutError as ClipcutError
    from clipcut.evaluation import evaluate as evaluate
    from clipcut.output.label_tables import export_labels as export_labels
    from clipcut.output.label_tables import import_labels as import_labels
    from clipcut.output.plots import save_plot as save_plot
    from clipcut.output.report import save_report as save_report
    from clipcut.output.sets import export_set as export_set
    from clipcut.search.result import Hit as Hit
    from clipcut.search.result import SearchResult as SearchResult
    from clipcut.search.saved_cutoff import SavedCutoff as SavedCutoff
    from clipcut.searcher import Searcher as Searcher
    from clipcut_ingest import ingest_images as ingest_images

_HOMES = {
    "ClipcutError": "clipcut.errors",
    "Cutoff": "clipcut.cutoff",
    "Hit": "clipcut.search.result",
    "SavedCutoff": "clipcut.search.saved_cutoff",
    "SearchResult": "clipcut.search.result",
    "Searcher": "clipcut.searcher",
    "evaluate": "clipcut.evaluation",
    "export_labels": "clipcut.output.label_tables",
    "import_labels": "clipcut.output.label_tables",
    "export_set": "clipcut.output.sets",
    "find_cutoff": "clipcut.cutoff",
    "save_plot": "clipcut.output.plots",
    "save_report": "clipcut.output.report",
    "ingest_images": "clipcut_ingest",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("clipcut")
    return lazy.load(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
