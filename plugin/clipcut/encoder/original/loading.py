"""Builds an open_clip model with the weights of one tower only."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import open_clip
import torch
from safetensors.torch import load_file

from clipcut.encoder.hub import cached_file, hub_file_at, pinned_file
from clipcut.encoder.names import FOLDER_PREFIX, HUB_PREFIX, HubFile, ModelName
from clipcut.encoder.original.preprocessing import checkpoint_preprocessing
from clipcut.errors import ClipcutError, ModelError, first_line

_WEIGHT_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")

# The model is built empty on purpose, and filled in just afterwards.
logging.getLogger("open_clip.factory").addFilter(lambda record: "initialized randomly" not in str(record.msg))


def load_tower(name: ModelName, tower: Literal["text", "image"]) -> tuple[Any, HubFile | None]:
    """The float32 model on the CPU, able to run `encode_text` or `encode_image` but not both, and its hub weights."""
    with _loading_errors(name), _SkipRandomInit():
        if name.architecture.startswith(FOLDER_PREFIX):
            model, hub_file = open_clip.create_model(name.architecture, require_pretrained=True), None
        else:
            published = open_clip.get_pretrained_cfg(name.architecture, name.weights)
            if name.checkpoint and tower == "image":
                published = checkpoint_preprocessing(name)
            model = _build(name, published, checkpoint := _checkpoint(name, published))
            hub_file = None if name.checkpoint else hub_file_at(checkpoint)
    if tower == "text":
        del model.visual
    else:
        for part in ("text", "transformer", "token_embedding"):
            if hasattr(model, part):
                delattr(model, part)
    return model.float().eval().requires_grad_(False), hub_file


def load_tokenizer(name: ModelName) -> Any:
    with _loading_errors(name):
        text_config = open_clip.get_model_config(name.architecture).get("text_cfg", {})
        if not text_config.get("hf_tokenizer_name", "").startswith("timm/"):
            return open_clip.get_tokenizer(name.architecture)
        from transformers import PreTrainedConfig

        # These repositories hold no config.json, and asking for one fails offline and through mirrors.
        return open_clip.get_tokenizer(name.architecture, config=PreTrainedConfig())


def _build(name: ModelName, published: dict[str, Any], checkpoint: str) -> Any:
    model = open_clip.create_model(
        name.architecture,
        load_weights=False,
        pretrained_text=False,
        force_quick_gelu=name.is_openai or published.get("quick_gelu", False),
        force_preprocess_cfg=published,
    )
    mapped = load_file(checkpoint) if checkpoint.endswith(".safetensors") else {}
    if _shapes(mapped) == _shapes(model.state_dict()):
        model.load_state_dict(mapped, assign=True)  # the unused tower's pages are never read
    else:
        open_clip.load_checkpoint(model, checkpoint)
    return model


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {key: tensor.shape for key, tensor in weights.items()}


def _checkpoint(name: ModelName, published: dict[str, Any]) -> str:
    if name.checkpoint:
        return str(name.checkpoint)
    if name.pinned:
        return pinned_file(name.pinned)
    if name.architecture.startswith(HUB_PREFIX):
        published = {"hf_hub": name.architecture.removeprefix(HUB_PREFIX) + "/"}
    if not published:
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(name.architecture)) or "none"
        raise ModelError(f"{name.architecture} has no weights called {name.weights!r}. It has: {tags}.")
    repository, _, filename = published.get("hf_hub", "").rpartition("/")
    on_disk = repository and cached_file(repository, [filename] if filename else _WEIGHT_FILES)
    return on_disk or open_clip.download_pretrained(published)


@contextmanager
def _loading_errors(name: ModelName) -> Iterator[None]:
    try:
        yield
    except ClipcutError:
        raise
    except Exception as error:  # open_clip passes on whatever the hub, torch or pickle raised
        remedy = (
            "Check that the file is a checkpoint of this architecture."
            if name.checkpoint
            else "Its first use downloads it from huggingface.co: check the name and the network."
        )
        raise ModelError(f"Cannot load the model {name}: {first_line(error).rstrip('.')}. {remedy}") from error


class _SkipRandomInit(torch.overrides.TorchFunctionMode):
    """Random starting weights take over a second to draw, and the checkpoint replaces them all."""

    _FILLS = frozenset({"normal_", "uniform_", "kaiming_uniform_", "trunc_normal_", "erfinv_"})

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in self._FILLS:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
