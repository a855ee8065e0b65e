"""One model's two towers, each loaded on first use."""

import pkgutil
import threading
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from clipcut.encoder.names import ModelName
from clipcut.encoder.words import TEMPLATES, shipped_vectors, vocabulary_texts
from clipcut.errors import InputError
from clipcut.support import cache, process, progress
from clipcut.support.arrays import Floats
from clipcut.support.placement import Placement, placement

if TYPE_CHECKING:
    from clipcut.encoder.image_tower import ImageTower
    from clipcut.encoder.text_tower import TextTower

MAX_PROMPT_CHARACTERS = 10_000  # far past any model's context; tokenising more can take minutes


class Encoder:
    """Safe to share between threads."""

    def __init__(self, name: ModelName, identity: str, placement: Placement) -> None:
        self.name, self._placement = name, placement
        self.identity = f"{identity}@{name.pinned.sha256}" if name.pinned else identity
        """Keys the cached vectors."""
        self._model_identity = identity
        self._lock = threading.RLock()
        self._towers: dict[str, Any] = {}

    @property
    def text_tower(self) -> "TextTower":
        return self._tower("clipcut.encoder.text_tower:TextTower")

    @property
    def image_tower(self) -> "ImageTower":
        return self._tower("clipcut.encoder.image_tower:ImageTower")

    def _tower(self, class_name: str) -> Any:
        """It is named and not imported, since importing it loads torch."""
        with self._lock:
            if class_name not in self._towers and self.name.pinned:
                from clipcut.encoder.hub import is_what_its_name_means

                if is_what_its_name_means(self.name.pinned):  # then one copy in memory serves both names
                    plain = encoder_for(replace(self.name, pinned=None), self._placement)
                    self._towers[class_name] = plain._tower(class_name)
            if class_name not in self._towers:
                with progress.step(f"Loading {self.name}"):
                    with process.without_unused_imports() if self.name.is_plain else nullcontext():
                        import open_clip  # noqa: F401
                    self._towers[class_name] = pkgutil.resolve_name(class_name)(self.name, self._placement)
            return self._towers[class_name]

    def prompt(self, prompt: str, templates: tuple[str, ...] = ("{}",)) -> Floats:
        """Unit vectors, one for each template. Where a template leaves the prompt no room, it stands bare."""
        check_prompt(prompt)
        texts = [template.format(prompt) for template in templates]

        def encode() -> Floats:
            with (tower := self.text_tower).lock:
                tower.check_length(prompt)
                return tower.encode([text if tower.fits(text) else prompt for text in texts])

        return cache.vectors("prompts", self.identity, texts, encode)

    def warm_up_text(self) -> None:
        """A first pass reads the weights from disk."""
        with (tower := self.text_tower).lock:
            tower.encode(TEMPLATES)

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
            with tower.lock, progress.step("Embedding a vocabulary, once for this model", len(texts)) as advance:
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
