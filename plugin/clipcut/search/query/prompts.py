"""Catches prompts that would not do what their author means."""

import logging
import mimetypes
import os
import re
import unicodedata

from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import ModelName
from clipcut.errors import InputError

_NEGATION = re.compile(r"\s*(?:no|not|without)\s+(\S.*)", re.IGNORECASE)

logger = logging.getLogger(__name__)


def check_meaning(prompt: str, model: ModelName | None) -> None:
    """Only a file name is an error: "no entry sign" is a fair prompt."""
    ending = os.path.splitext(prompt.strip())[1]
    if ending[1:].isalnum() and (mimetypes.guess_type(f"name{ending}", strict=False)[0] or "").startswith("image/"):
        raise InputError(
            f"{prompt!r} names an image file, and a prompt is read as words. "
            "To find pictures like it, give it with --image, or as a Path in Python."
        )
    if negated := _NEGATION.match(prompt):
        logger.warning(
            "Models hardly read negation, so %r may find what it denies. To leave pictures out, search for what you "
            "want and add --not %r (not_= in Python).",
            prompt,
            negated[1],
        )
    if model and model.reads_only_english and any(map(_is_other_script, prompt)):
        logger.warning("%s reads only English. Translate %r, or ingest with %s.", model, prompt, DEFAULT_MODEL)


def _is_other_script(character: str) -> bool:
    return character.isalpha() and "LATIN" not in unicodedata.name(character, "")
