"""The Hugging Face hub, from which models are downloaded."""

from collections.abc import Sequence
from contextlib import suppress

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from clipcut.errors import ModelError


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
