"""The files that the page hands out."""

from pathlib import Path
from typing import Literal

from clipcut.errors import InputError
from clipcut.output.formats import as_json, formatted
from clipcut.output.records import to_json
from clipcut.output.report import report_of
from clipcut.output.sets import export_set
from clipcut.review.searches import Shown
from clipcut.search.saved_cutoff import SavedCutoff

Download = Literal["csv", "json", "parquet", "cutoff", "report"]


def download(shown: Shown, kind: Download) -> bytes:
    if kind == "cutoff":
        return to_json(SavedCutoff.of(shown.result).document())
    if kind == "report":
        return report_of(shown.result, shown.certificate)
    result = shown.result.with_fields(None)
    return as_json(result, shown.certificate) if kind == "json" else formatted(result, kind)


def copy_pictures(shown: Shown, name: str) -> Path:
    """Only into a new folder below the working one: any user of this machine can send a request."""
    here = Path.cwd().resolve()
    if (
        not name.strip()
        or not name.isprintable()
        or not (folder := (here / name.strip()).resolve()).is_relative_to(here)
    ):
        raise InputError(f"Name a new folder inside {here}. For another place, start `clipcut review` there.")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} already exists. Choose another name.")
    export_set(shown.result, folder, certificate=shown.certificate)
    return folder
