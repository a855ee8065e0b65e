"""Text to vectors, in float32."""

import threading
from collections.abc import Sequence

from clipcut.encoder.names import ModelName
from clipcut.encoder.networks import TextNetwork
from clipcut.errors import InputError
from clipcut.support.arrays import Floats, unit


class TextTower:
    """Safe to share between threads."""

    batch_size = 32

    def __init__(self, name: ModelName, network: TextNetwork) -> None:
        self._name, self._network, self.description = name, network, network.description
        self._lock = threading.Lock()  # tokenizers keep state between calls

    def fits(self, text: str) -> bool:
        return self._count_tokens(text) <= self._network.context_length

    def check_length(self, prompt: str) -> None:
        if not self.fits(prompt):
            marks = self._count_tokens("")
            raise InputError(
                f"The prompt is too long: it has {self._count_tokens(prompt) - marks} tokens (words or their parts), "
                f"and {self._name} reads {self._network.context_length - marks}. Shorten it."
            )

    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, shape (len(texts), dimension)."""
        with self._lock:
            return unit(self._network.run(texts))

    def _count_tokens(self, text: str) -> int:
        with self._lock:
            return self._network.count_tokens(text)
