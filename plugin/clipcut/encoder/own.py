"""A text encoder that the caller brings: a function from a list of texts to their vectors."""

import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, Literal, get_args

import numpy as np

from clipcut.encoder.encoder import check_prompt
from clipcut.encoder.words import TEMPLATES, vocabulary_texts
from clipcut.errors import InputError, ModelError, first_line
from clipcut.support import cache
from clipcut.support.arrays import Floats, unit

Embed = Callable[[list[str]], Any]
Content = Literal["pictures", "text"]

BATCH_TEXTS = 96  # some hosted APIs take no more
_REMEMBERED_TEXTS = 4096


class OwnEncoder:
    """Safe to share between threads. The function is called by one at a time, since tokenizers often are not."""

    def __init__(self, embed: Embed, name: str | None, content: Content | None) -> None:
        if not callable(embed) or inspect.iscoroutinefunction(embed):
            raise InputError("encoder must be a plain function, not async, from a list of texts to one vector each.")
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise InputError(f"encoder_name must be a name, such as 'all-MiniLM-L6-v2', not {name!r}.")
        if content not in (None, *get_args(Content)):
            raise InputError(f"content must be 'pictures' or 'text', not {content!r}.")
        self._embed, self.name, self._dimension = embed, name, 0
        self.content = content
        """What the collection's vectors were made from. None until that is known."""
        self._calling, self._queueing = threading.RLock(), threading.Lock()
        self._remembered = OrderedDict[str, Floats]()
        self._queued: dict[str, None] = {}

    def __str__(self) -> str:
        return f"encoder:{self.name}" if self.name else "the encoder"

    def expect(self, dimension: int) -> None:
        """Say how long the collection's vectors are, before any text is embedded."""
        if self._dimension not in (0, dimension):
            raise ModelError(
                f"The collection now has dimension {dimension}, not {self._dimension}. Open a new Searcher."
            )
        self._dimension = dimension

    def prompt(self, prompt: str, templates: Sequence[str] = ("{}",)) -> Floats:
        """Unit vectors, one for each template."""
        check_prompt(prompt)
        return self._vectors([template.format(prompt) for template in templates])

    def foresee(self, prompts: Iterable[str]) -> None:
        """Embed these prompts together, so that `prompt` need not call the function for each."""
        templates = {None: (), "text": TEMPLATES[:1], "pictures": TEMPLATES}[self.content]
        for prompt in (prompts := list(prompts)):
            check_prompt(prompt)
        self._vectors([template.format(prompt) for prompt in prompts for template in templates])

    def vocabulary(self) -> Floats:
        """Unit vectors of everyday words, shape (words, dimension)."""
        words = self._vectors(vocabulary_texts())
        if words.std(axis=0).max() < 1e-5:
            raise ModelError("The encoder gives the same vector for every text.")
        return words

    def _vectors(self, texts: Sequence[str]) -> Floats:
        with self._queueing:
            if all(text in self._remembered for text in texts):
                return np.array([self._remembered[text] for text in texts])
            self._queued.update(dict.fromkeys(texts))
        try:
            with self._calling:
                return self._fetched(texts)
        finally:
            with self._queueing:
                for text in texts:
                    self._queued.pop(text, None)

    def _fetched(self, texts: Sequence[str]) -> Floats:
        found = {text: self._remembered[text] for text in texts if text in self._remembered}
        with closing(cache.KeyValues("encoder", self.name and [self.name, self._dimension])) as on_disk:
            for text in set(texts) - set(found):
                if stored := on_disk.get(text):
                    found[text] = self._remember(text, np.frombuffer(stored, "<f4"))
            lacking = [text for text in dict.fromkeys(texts) if text not in found]
            for at in range(0, len(lacking), BATCH_TEXTS):
                for text, vector in self._called_with_queued(lacking[at : at + BATCH_TEXTS], found).items():
                    on_disk.put(text, vector.astype("<f4").tobytes())
                    found[text] = self._remember(text, vector)
        return np.array([found[text] for text in texts])

    def _called_with_queued(self, own: list[str], known: Iterable[str]) -> dict[str, Floats]:
        """Room in the batch goes to the texts of waiting threads. A fault in those must not fail this thread."""
        with self._queueing:
            covered = {*own, *known, *self._remembered}
            others = [text for text in self._queued if text not in covered][: BATCH_TEXTS - len(own)]
        if others:
            with suppress(ModelError):
                return self._called(own + others)
        return self._called(own)

    def _called(self, texts: list[str]) -> dict[str, Floats]:
        try:
            given = self._embed(list(texts))
        except Exception as error:  # the caller's code may raise anything
            raise ModelError(f"The encoder failed with {type(error).__name__}: {first_line(error)}") from error
        try:
            vectors = np.array(given.tolist() if hasattr(given, "tolist") else given, np.float64)  # any tensor too
        except (TypeError, ValueError):
            raise ModelError(f"The encoder must give an array of numbers, not this {type(given).__name__}.") from None
        if vectors.shape != (len(texts), self._dimension):
            raise ModelError(
                f"The encoder gave the shape {vectors.shape} for {len(texts)} texts. It must give one row a text, "
                f"of the collection's dimension, {self._dimension}."
            )
        if np.isnan(units := unit(vectors)).any():
            bad = texts[np.isnan(units[:, 0]).argmax()]
            raise ModelError(f"The encoder gave a vector that is zero or not finite for {bad[:100]!r}.")
        return dict(zip(texts, units.astype(np.float32), strict=True))

    def _remember(self, text: str, vector: Floats) -> Floats:
        with self._queueing:
            self._remembered[text] = vector.copy()  # a view would keep its whole batch
            if len(self._remembered) > _REMEMBERED_TEXTS:
                self._remembered.popitem(last=False)
        return vector
