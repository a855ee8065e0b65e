"""Model names in one spelling, worked out without importing torch."""

import difflib
import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from clipcut.defaults import DEFAULT_MODEL
from clipcut.errors import ModelError

HUB_PREFIX = "hf-hub:"
FOLDER_PREFIX = "local-dir:"
CONFIG_FILE = "open_clip_config.json"
_CHECKPOINT_ENDINGS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".npz")


@dataclass(frozen=True)
class HubFile:
    """One version of some weights on the Hugging Face hub. Their name may come to mean another."""

    repository: str
    file: str
    revision: str
    sha256: str


@dataclass(frozen=True)
class ModelName:
    """`architecture` is open_clip's `model_name`; `weights` is a tag, a checkpoint's path, or empty."""

    architecture: str
    weights: str = ""
    pinned: HubFile | None = None
    """For hub weights, those that a collection was begun with."""
    preprocessing: str = ""
    """For a checkpoint, the one that a collection was begun with, as JSON."""

    def __str__(self) -> str:
        return f"{self.architecture}/{self.weights}" if self.weights else self.architecture

    @property
    def checkpoint(self) -> Path | None:
        return Path(self.weights) if Path(self.weights).is_absolute() else None

    @property
    def is_openai(self) -> bool:
        if self.checkpoint:  # named for its origin, or lying in the Hugging Face cache
            return bool(re.search(r"openai[^/]*(/snapshots/[^/]+/[^/]+)?$", self.checkpoint.as_posix(), re.I))
        return self.weights == "openai" or bool(re.match(r"hf-hub:.*\bopenai\b", self.architecture, re.I))

    @property
    def identity(self) -> str:
        """Equal for two names of the same model. Local files count by content, and the hub's by `pinned`."""
        if self.checkpoint:
            return f"{self.architecture}/sha256:{file_digest(self.checkpoint)}"
        if self.architecture.startswith(FOLDER_PREFIX):
            files = sorted(Path(self.architecture.removeprefix(FOLDER_PREFIX)).iterdir())
            digests = "".join(file_digest(file) for file in files if file.suffix in (".json", *_CHECKPOINT_ENDINGS))
            return f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}"
        return str(self)

    @property
    def dimension(self) -> int | None:
        """The vector length, where open_clip's own list of architectures gives it."""
        return json.loads(self._config)["embed_dim"] if self._config else None

    @property
    def reads_only_english(self) -> bool:
        """Whether its tokenizer is known to be an English one. open_clip's own is, and has no name in the config."""
        if not self._config:
            return self.is_openai
        return not re.search(r'"hf_tokenizer_name": "[^"]*(SigLIP2|i18n|xlm|mt5|nllb)', self._config)

    @property
    def _config(self) -> str:
        path = _architectures().get(self.architecture.lower())
        return path.read_text() if path else ""


def parse_model(text: str) -> ModelName:
    """Read `ARCHITECTURE/WEIGHTS`, `ARCHITECTURE/path/to/checkpoint`, `hf-hub:ORG/REPO` or a model's folder."""
    text = text.strip()
    if text.startswith(HUB_PREFIX):
        return ModelName(text)
    folder = Path(text.removeprefix(FOLDER_PREFIX)).expanduser()
    if text.startswith(FOLDER_PREFIX) or (folder / CONFIG_FILE).is_file():
        if not folder.is_dir():
            raise ModelError(f"The model folder {str(folder)!r} does not exist.")
        return ModelName(FOLDER_PREFIX + str(folder.absolute()))

    openai_spelling = r"(?i)^(ViT-[A-Z])/(\d+)(?:@(\d+)px)?"  # ViT-B/32, ViT-L/14@336px
    dashed = re.sub(openai_spelling, lambda match: "-".join(filter(None, match.groups())), text)
    typed, _, weights = dashed.partition("/")
    known = _architectures()
    if typed.lower() not in known:
        close = [known[name].stem for name in difflib.get_close_matches(typed.lower(), known, n=1)]
        raise ModelError(
            f"Unknown model {text!r}{f' (did you mean {close[0]}?)' if close else ''}. Give ARCHITECTURE/WEIGHTS "
            f"such as {DEFAULT_MODEL}, ARCHITECTURE/path/to/checkpoint, or hf-hub:ORG/REPO."
        )
    if not weights:
        raise ModelError(f"The model {text!r} names no weights. Give ARCHITECTURE/WEIGHTS, as in {DEFAULT_MODEL}.")
    name = ModelName(known[typed.lower()].stem, _weights(weights))
    with_quick_gelu = known.get(f"{typed.lower()}-quickgelu")
    return ModelName(with_quick_gelu.stem, name.weights) if name.is_openai and with_quick_gelu else name


def _weights(text: str) -> str:
    if "/" not in text and not text.endswith(_CHECKPOINT_ENDINGS):
        return text.lower().replace("-", "_")  # as open_clip cleans its tags
    for path in (Path(text).expanduser(), Path("/", text)):  # the separator may double as the root
        if path.is_file():
            return str(path.absolute())
    raise ModelError(f"The checkpoint {text!r} does not exist.")


@cache
def _architectures() -> dict[str, Path]:
    spec = find_spec("open_clip")
    assert spec and spec.origin
    return {path.stem.lower(): path for path in (Path(spec.origin).parent / "model_configs").glob("*.json")}


def file_digest(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_size, status.st_mtime_ns)


@cache
def _digest_of_version(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
