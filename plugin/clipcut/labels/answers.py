"""What is known about which rows of a result match its query."""

from collections.abc import Callable

import numpy as np

from clipcut.errors import InputError
from clipcut.labels.saved import Labels, SavedLabels, fingerprints
from clipcut.search.scan import Scan
from clipcut.store.protocol import Key, RowReader
from clipcut.support.text import storable

Labeller = Callable[[Key], bool | None]
"""Says whether the row with this id matches; None if that cannot be told."""


class Answers:
    """Labels by position. Saved ones are loaded, and new ones are saved at once."""

    def __init__(self, scan: Scan, rows: RowReader) -> None:
        self._rows, self._prompt = rows, storable(scan.meaning)
        self._saved = SavedLabels(rows, scan.place) if scan.place else None
        labels = self._saved.load(self._prompt) if self._saved else Labels([], [], [])
        usable = [label for label in labels.in_use if np.isfinite(label.vector).all()]
        self.given: dict[int, bool] = {label.position: bool(label.entry.matches) for label in usable}
        self.set_aside = len(labels.set_aside)
        """How many saved labels are not used, since their pictures have changed."""

    def ask(self, position: int, label: Labeller) -> bool | None:
        answer = label(self._key(position))
        if answer not in (True, False, None):
            raise InputError(f"A label must be True, False or None, not {answer!r}.")
        if answer is not None:
            self.set(position, bool(answer))
        return self.given.get(position)

    def set(self, position: int, matches: bool | None) -> None:
        """None takes a label back."""
        (picture,) = fingerprints(self._rows, [position])
        if not np.isfinite(picture.vector).all():  # the row has just been deleted
            return
        if self._saved:
            self._saved.save([(self._prompt, picture, matches)])
        if matches is None:
            self.given.pop(position, None)
        else:
            self.given[position] = matches

    def _key(self, position: int) -> Key:
        return self._rows.keys[position : position + 1].tolist()[0]
