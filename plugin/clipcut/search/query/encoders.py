"""Which encoder reads a collection's queries: its model, or for text the caller's own."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.defaults import FAST_MODEL
from clipcut.encoder import TEMPLATES, Encoder, ModelName, encoder_for
from clipcut.encoder.own import Content, Embed, OwnEncoder
from clipcut.errors import InputError, ModelError
from clipcut.store.layout import Layout
from clipcut.store.models import model_for
from clipcut.support.arrays import Floats, Ints
from clipcut.support.running import timed

_ROWS_TO_TELL_CONTENT = 32

_vocabularies = WeakKeyDictionary[Encoder | OwnEncoder, Vocabulary]()
_one_vocabulary_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Encoders:
    layout: Layout
    model: ModelName | None
    own: OwnEncoder | None = None

    @property
    def name(self) -> str | None:
        return str(self.model) if self.model else str(self.own) if self.own and self.own.name else None

    @property
    def identity(self) -> str | None:
        return self.model.identity if self.model else self.name

    @property
    def can_read_text(self) -> bool:
        return bool(self.model or self.own)

    @property
    def rows_are_text(self) -> bool:
        return self.own is not None and self.own.content == "text"

    def for_text(self) -> Encoder | OwnEncoder:
        return self.own or self.for_images()

    def for_images(self) -> Encoder:
        if self.model is None:
            raise ModelError(
                f"Collection {self.layout.schema.name!r} does not record which model made its vectors. "
                f"Name it with model= or --model, such as {FAST_MODEL}."
                + (" An encoder reads only text." if self.own else " For another kind of model, give encoder=.")
            )
        self._check_dimension(self.model.dimension)
        return encoder_for(self.model)

    def vocabulary(self) -> Vocabulary:
        self.checked((words := vocabulary_of(self.for_text())).mean)
        return words

    def warmed_up(self, images: bool) -> Floats:
        """Load what queries need. Returns a vector that is searched for as a prompt would be."""
        if self.model and not self.own:
            self.for_images().warm_up_text()
        if images:
            self.for_images().warm_up_images()
        return self.vocabulary().words[0] if self.can_read_text else np.ones(self.layout.dimension)

    def checked(self, vectors: Floats) -> Floats:
        self._check_dimension(vectors.shape[-1])
        return vectors

    @timed("encode")
    def learn_content(self, rows: int, vectors_at: Callable[[Ints], Floats | None]) -> None:
        """For an own encoder, tell once whether the rows are pictures or texts."""
        if self.own and not self.own.content and rows:
            some = np.unique(np.linspace(0, rows - 1, _ROWS_TO_TELL_CONTENT).astype(np.intp))
            are_pictures = bool(self.model) or self.vocabulary().may_describe_pictures(vectors_at(some))
            self.own.content = "pictures" if are_pictures else "text"

    def _check_dimension(self, dimension: int | None) -> None:
        if dimension not in (None, self.layout.dimension):
            raise ModelError(
                f"{self.model} makes vectors of dimension {dimension}, but those of {self.layout.schema.name!r} have "
                f"{self.layout.dimension}. Name the model that made them."
            )


class EncoderChoice:
    """What a caller gave a Searcher."""

    def __init__(self, model: str | None, embed: Embed | None, name: str | None, content: Content | None) -> None:
        if not isinstance(model, str | None):
            raise InputError(f"model= takes a name, such as {FAST_MODEL}. Give a function of your own as encoder=.")
        if embed is None and (name or content):
            raise InputError("encoder_name and content describe an encoder. Give that with encoder=.")
        self._model, self.own = model, None if embed is None else OwnEncoder(embed, name, content)

    def at(self, layout: Layout) -> Encoders:
        """For the collection as it is now, which may have been made again."""
        if self.own:
            self.own.expect(layout.dimension)
        self._latest = Encoders(layout, model_for(layout.schema, self._model), self.own)
        return self._latest

    def early_work(self, queries: Sequence[object]) -> Callable[[], None] | None:
        """What the model can do for these queries before the rows are known. Never a download, which takes minutes."""
        encoders, prompts = self._latest, [query for query in queries if isinstance(query, str)]

        def work() -> None:
            for prompt in prompts:
                encoders.for_images().prompt(prompt, TEMPLATES)

        is_ready = encoders.model and not self.own and encoder_for(encoders.model).has_text_tower
        return work if prompts and is_ready else None


def vocabulary_of(encoder: Encoder | OwnEncoder) -> Vocabulary:
    if encoder not in _vocabularies:
        words = encoder.vocabulary()
        with _one_vocabulary_at_a_time:
            if encoder not in _vocabularies:
                _vocabularies[encoder] = Vocabulary.of(words)
    return _vocabularies[encoder]
