"""Keeps exported towers beside the Hugging Face cache, which holds the weights that they are made from."""

import hashlib
import json
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from huggingface_hub import constants

from clipcut.encoder.exported.running import facts_in, hub_file_in
from clipcut.encoder.exported.runtime import best_precision, openvino
from clipcut.encoder.names import HubFile, ModelName
from clipcut.support import progress
from clipcut.support.files import SCRATCH_PREFIX

Tower = Literal["text", "image"]

_FORMAT = 1
_KEPT_TOWERS = 8

logger = logging.getLogger(__name__)


def shelf() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "clipcut"


def exported(name: ModelName, tower: Tower) -> Path | None:
    """The folder of the export, which is made if need be. None if the model does not export, or it cannot be kept."""
    prefix = _prefix(name, tower)
    try:
        folder = _found(prefix, name) or _made(prefix, name, tower)
    except OSError as error:
        logger.warning(
            "Cannot keep an export of %s in %s (%s), so it runs more slowly. Set HF_HOME.", name, shelf(), error
        )
        return None
    with suppress(OSError):
        os.utime(folder)
    if failure := facts_in(folder).get("failure"):
        logger.debug("The %s tower of %s does not export: %s", tower, name, failure)
    return None if failure else folder


def _prefix(name: ModelName, tower: Tower) -> str:
    """Names all that an export depends on, except the revision of weights from the hub."""
    key: list[object] = [_FORMAT, openvino.get_version(), name.identity, name.is_openai]
    if tower == "image":
        key.append(best_precision())
        if name.checkpoint:
            from clipcut.encoder.original.preprocessing import checkpoint_preprocessing

            key.append(checkpoint_preprocessing(name))
    return f"{tower}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}"


def _found(prefix: str, name: ModelName) -> Path | None:
    for folder in sorted(shelf().glob(f"{prefix}-*")):
        with suppress(OSError, ValueError):  # the weights are gone, or another process is removing the export
            if _is_current(hub_file_in(facts_in(folder)), name):
                return folder
    return None


def _is_current(weights: HubFile | None, name: ModelName) -> bool:
    if not weights:
        return True
    if name.pinned:
        return weights.sha256 == name.pinned.sha256
    # The cache's documented layout. The hub's own look-up would take a fifth of a second to import.
    repository = Path(constants.HF_HUB_CACHE, f"models--{weights.repository.replace('/', '--')}")
    revision = (repository / "refs" / "main").read_text().strip()
    return (
        revision == weights.revision
        or (repository / "snapshots" / revision / weights.file).resolve().name == weights.sha256
    )


def _made(prefix: str, name: ModelName, tower: Tower) -> Path:
    from filelock import FileLock

    shelf().mkdir(parents=True, exist_ok=True)
    with progress.step(f"Preparing {name} for this CPU, once"), FileLock(shelf() / f".{prefix}.lock"):
        if found := _found(prefix, name):  # another process has just made it
            return found
        from clipcut.encoder.exported import exporting

        scratch = shelf() / f"{SCRATCH_PREFIX}{prefix}"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a process that was killed
        scratch.mkdir()
        try:
            if tower == "text":
                weights = exporting.export_texts(name, scratch)
            else:
                weights = exporting.export_images(name, best_precision(), scratch)
            _flush(scratch)
            folder = shelf() / f"{prefix}-{weights.sha256[:16] if weights else 'own'}"
            shutil.rmtree(folder, ignore_errors=True)
            scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    logger.info("Prepared the %s side of %s for this CPU. That is done once.", tower, name)
    for unused in sorted(shelf().glob("[!.]*"), key=os.path.getmtime)[:-_KEPT_TOWERS]:
        shutil.rmtree(unused, ignore_errors=True)
    return folder


def _flush(folder: Path) -> None:
    """Or a power cut could leave weights of zeros under a finished name."""
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
