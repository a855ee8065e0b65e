"""The Hugging Face hub, from which models are downloaded."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from clipcut.encoder.names import HubFile, file_digest
from clipcut.errors import ModelError, first_line


def cached_file(repository: str, filenames: Sequence[str]) -> str | None:
    """The first that was downloaded before. With none, the hub must answer: its client would retry for minutes."""
    for filename in filenames:
        if isinstance(path := try_to_load_from_cache(repository, filename), str):
            return path
    try:
        with suppress(HfHubHTTPError, HFValidationError):  # the download itself explains these
            get_hf_file_metadata(hf_hub_url(repository, filenames[0]))
    except Exception as error:  # its kind depends on the client's HTTP library
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the Hugging Face hub cannot be reached"
        raise ModelError(
            f"{repository} must be downloaded once, and {cause}. "
            f"Connect, or copy its folder from another machine into {constants.HF_HUB_CACHE}."
        ) from error
    return None


def hub_file_at(path: str) -> HubFile | None:
    """What a file in the hub's cache is. None for any other file."""
    found = re.search(r"/models--([^/]+)/snapshots/([^/]+)/(.+)$", Path(path).as_posix())
    if not found:
        return None
    blob = Path(path).resolve().name  # where the cache has links, a large file is named by its SHA-256
    digest = blob if re.fullmatch("[0-9a-f]{64}", blob) else file_digest(Path(path))
    return HubFile(found[1].replace("--", "/"), found[3], found[2], digest)


def pinned_file(pinned: HubFile) -> str:
    """From the cache, or else from the hub at the pinned revision."""
    path = try_to_load_from_cache(pinned.repository, pinned.file, revision=pinned.revision)
    if not isinstance(path, str):
        try:
            get_hf_file_metadata(hf_hub_url(pinned.repository, pinned.file, revision=pinned.revision))  # fails quickly
            path = hf_hub_download(pinned.repository, pinned.file, revision=pinned.revision)
        except Exception as error:  # its kind depends on the client's HTTP library
            raise ModelError(
                f"This collection was made with revision {pinned.revision[:12]} of {pinned.repository}, which cannot "
                f"be downloaded: {first_line(error)[:200].rstrip('.')}. Copy its folder from the machine that made "
                f"the collection into {constants.HF_HUB_CACHE}."
            ) from error
    return path
