"""What is known about which rows of a result match its query."""

from collections.abc import Callable

import numpy as np

from clipcut.arrays import Floats
from clipcut.errors import InputError
from clipcut.label_book import LabelBook, signature
from clipcut.membership import read_vectors
from clipcut.result import SearchResult
from clipcut.store.rows import Key

Labeller = Callable[[Key], bool | None]
"""Says whether the row with this id matches; None if that cannot be told."""


class Answers:
    """Labels by position. Saved ones are loaded, unless their row has changed, and new ones are saved at once."""

    def __init__(self, result: SearchResult) -> None:
        self._rows = result.rows
        self._book = LabelBook(result.place, result.meaning) if result.place else None
        self.given: dict[int, bool] = {}
        self.vectors: dict[int, Floats] = {}
        if self._book and (saved := self._book.read()):
            keys = self._rows.keys.tolist()
            positions = np.flatnonzero([key in saved for key in keys])
            for at, vector in zip(positions.tolist(), read_vectors(self._rows, positions, "Labelling"), strict=True):
                stored, matches = saved[keys[at]]
                if np.allclose(stored, signature(vector), atol=1e-4):
                    self.given[at], self.vectors[at] = matches, vector
                elif result.as_of is None:  # a snapshot may be older than the label
                    self._book.forget(keys[at])

    def ask(self, position: int, label: Labeller) -> bool | None:
        answer = label(self._key(position))
        if answer not in (True, False, None):
            raise InputError(f"A label must be True, False or None, not {answer!r}.")
        if answer is not None:
            self.set(position, bool(answer))
        return self.given.get(position)

    def set(self, position: int, matches: bool | None) -> None:
        """None takes a label back."""
        if matches is None:
            self.given.pop(position, None)
            if self._book:
                self._book.forget(self._key(position))
            return
        (vector,) = read_vectors(self._rows, np.array([position]), "Labelling")
        if np.isfinite(vector).all():  # or the row has just been deleted
            if self._book:
                self._book.write(self._key(position), vector, matches)
            self.given[position], self.vectors[position] = matches, vector

    def _key(self, position: int) -> Key:
        return self._rows.keys[position : position + 1].tolist()[0]
