"""How pictures are resized and normalised for a checkpoint file, which does not say so itself."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import open_clip

from clipcut.encoder.names import CONFIG_FILE, ModelName
from clipcut.errors import ModelError

_SETTINGS = ("mean", "std", "interpolation", "resize_mode")

logger = logging.getLogger(__name__)


def checkpoint_preprocessing(name: ModelName) -> dict[str, Any]:
    """A collection keeps the one that it was begun with, so that its vectors stay comparable."""
    candidates = _candidates(name)
    if name.preprocessing:
        recorded = json.loads(name.preprocessing)
        if len(candidates) == 1 and any(recorded[key] != value for key, value in candidates[0].items()):
            logger.warning(
                "This collection was made with another preprocessing than %s takes, and keeps it. For better vectors, "
                "ingest into a new collection.",
                name,
            )
        return recorded
    if len(candidates) != 1:
        assert name.checkpoint
        example = candidates[0] if candidates else _settings(vars(open_clip.transform.PreprocessCfg()))
        raise ModelError(
            f"Cannot tell how {name.checkpoint.name} wants its pictures: {name.architecture} has "
            f"{'weights with several kinds of preprocessing' if candidates else 'no published weights'}. Put the "
            f"{CONFIG_FILE} of the weights that it was trained from beside it, or one such as "
            f"{json.dumps({'preprocess_cfg': example})}."
        )
    return candidates[0]


def _candidates(name: ModelName) -> list[dict[str, Any]]:
    """That of a configuration beside the file or else, each once, those of the weights that it may stem from."""
    assert name.checkpoint
    if (beside := name.checkpoint.with_name(CONFIG_FILE)).is_file() and (stated := _stated_in(beside)):
        return [stated]
    by_tag = {
        tag: open_clip.get_pretrained_cfg(name.architecture, tag)
        for tag in open_clip.list_pretrained_tags_by_model(name.architecture)
    }
    known = [each for tag, each in by_tag.items() if (tag == "openai" and name.is_openai) or _is_from(name, each)]
    distinct = {json.dumps(_settings(each)): None for each in known or by_tag.values()}
    return list(map(json.loads, distinct))


def _stated_in(file: Path) -> dict[str, Any]:
    try:
        return _settings(json.loads(file.read_bytes()).get("preprocess_cfg") or {})
    except (ValueError, AttributeError, TypeError) as error:
        raise ModelError(f"Cannot read {file}: it is not a JSON object with a preprocess_cfg.") from error


def _is_from(name: ModelName, published: Mapping[str, Any]) -> bool:
    """Whether the file lies in the Hugging Face cache, in the folder of these weights."""
    repository = published.get("hf_hub", "").rpartition("/")[0]
    return f"models--{repository.replace('/', '--')}" in Path(name.weights).parts


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in _SETTINGS if key in config}
