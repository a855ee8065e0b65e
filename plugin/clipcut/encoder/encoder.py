"""One model's two towers, each loaded on first use."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from clipcut.encoder.names import ModelName
from clipcut.encoder.runtimes import image_network, text_network
from clipcut.encoder.text_tower import TextTower
from clipcut.encoder.words import TEMPLATES, shipped_vectors, vocabulary_texts
from clipcut.errors import InputError
from clipcut.support import cache, progress
from clipcut.support.arrays import Floats
from clipcut.support.placement import Placement, placement

if TYPE_CHECKING:
    from clipcut.encoder.image_tower import ImageTower

MAX_PROMPT_CHARACTERS = 10_000  # far past any model's context; tokenising more can take minutes

_Tower = TypeVar("_Tower")


class Encoder:
    """Safe to share between threads."""

    def __init__(self, name: ModelName, identity: str, placement: Placement) -> None:
        self.name, self._placement = name, placement
        self.identity = f"{identity}@{name.pinned.sha256}" if name.pinned else identity
        """Keys the cached vectors."""
        self._model_identity = identity
        self._lock, self._one_prompt_at_a_time = threading.RLock(), threading.Lock()
        self._towers: dict[str, Any] = {}

    @property
    def text_tower(self) -> TextTower:
        return self._tower("text", lambda name: TextTower(name, text_network(name, self._placement)))

    @property
    def has_text_tower(self) -> bool:
        return "text" in self._towers

    @property
    def image_tower(self) -> "ImageTower":
        from clipcut.encoder.image_tower import ImageTower  # here, so that a search does not load Pillow

        return self._tower("image", lambda name: ImageTower(image_network(name, self._placement)))

    def _tower(self, kind: str, load: Callable[[ModelName], _Tower]) -> _Tower:
        with self._lock:
            if kind not in self._towers:
                with progress.step(f"Loading {self.name}"):
                    self._towers[kind] = load(self.name)
            return self._towers[kind]

    def prompt(self, prompt: str, templates: tuple[str, ...] = ("{}",)) -> Floats:
        """Unit vectors, one for each template. Where a template leaves the prompt no room, it stands bare."""
        check_prompt(prompt)
        texts = [template.format(prompt) for template in templates]

        def encode() -> Floats:
            (tower := self.text_tower).check_length(prompt)
            return tower.encode([text if tower.fits(text) else prompt for text in texts])

        with self._one_prompt_at_a_time:  # so that a second thread waits for the vectors, and does not make them again
            return cache.vectors("prompts", self.identity, texts, encode)

    def warm_up_text(self) -> None:
        """A first pass reads the weights from disk."""
        self.text_tower.encode(TEMPLATES)

    def warm_up_images(self) -> None:
        from PIL import Image

        self.image_tower.encode([self.image_tower.prepare(Image.new("RGB", (64, 64)))])

    def vocabulary(self) -> Floats:
        """Unit vectors of everyday words, shape (words, dimension)."""
        if (shipped := shipped_vectors(self._model_identity)) is not None:
            return shipped
        texts = vocabulary_texts()

        def encode() -> Floats:
            tower, parts = self.text_tower, []
            with progress.step("Embedding a vocabulary, once for this model", len(texts)) as advance:
                for at in range(0, len(texts), tower.batch_size):
                    parts.append(tower.encode(texts[at : at + tower.batch_size]))
                    advance(len(parts[-1]))
            return np.concatenate(parts)

        with self._lock:
            return cache.vectors("vocabulary", self.identity, texts, encode)


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise InputError("The prompt is empty. Say what to look for, such as 'fog'.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"The prompt is too long: it has {len(prompt):,} characters. Use one short sentence.")


def encoder_for(name: ModelName, where: Placement | None = None) -> Encoder:
    """The process's one encoder for these weights, by default on the device that the environment names."""
    return _shared(name, name.identity, where or placement())


_shared = lru_cache(maxsize=8)(Encoder)
