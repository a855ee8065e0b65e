"""What is known about which rows of a result match its query."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from clipcut.errors import InputError
from clipcut.labels.saved import Answer, Labels, SavedLabels, fingerprints
from clipcut.search.scan import Scan
from clipcut.store.protocol import Key, RowReader
from clipcut.support.text import storable

Labeller = Callable[[Key], bool | None]
"""Says whether the row with this id matches; None if that cannot be told."""


class Answers:
    """Labels by position, the latest last. Saved ones are loaded, and new ones are saved at once."""

    def __init__(self, scan: Scan, rows: RowReader) -> None:
        self._rows, self._prompt = rows, storable(scan.meaning)
        self._saved = SavedLabels(rows, scan.place) if scan.place else None
        self._load()

    @property
    def latest_ns(self) -> int:
        """When the latest answer was given; 0 without any. Every later one gets a later time."""
        return self._history[-1].given_ns if self._history else 0

    def as_of(self, time_ns: int) -> dict[int, bool]:
        """The labels as they stood then."""
        return _replayed({}, (answer for answer in self._history if answer.given_ns <= time_ns))

    def refresh(self) -> None:
        """Take in what another process, or another search for the same query, has saved meanwhile."""
        if self._saved and self._saved.has_news(self._prompt):
            self._load()

    def ask(self, position: int, label: Labeller) -> bool | None:
        answer = label(self._key(position))
        if answer not in (True, False, None):
            raise InputError(f"A label must be True, False or None, not {answer!r}.")
        if answer is not None:
            self.set({position: bool(answer)})
        return self.given.get(position)

    def set(self, answers: Mapping[int, bool | None]) -> None:
        """None takes a label back. A row that has just been deleted gets none."""
        pictures = zip(answers, fingerprints(self._rows, list(answers)), strict=True)
        existing = {position: picture for position, picture in pictures if np.isfinite(picture.vector).all()}
        entries = [(self._prompt, picture, answers[position]) for position, picture in existing.items()]
        now = self._saved.save(entries) if self._saved else self.latest_ns + 1
        self._history += (new := [Answer(now, position, answers[position]) for position in existing])
        _replayed(self.given, new)

    def _load(self) -> None:
        labels = self._saved.load(self._prompt) if self._saved else Labels([], [], [], [])
        self._history = sorted(labels.history, key=lambda answer: answer.given_ns)
        self.given = self.as_of(self.latest_ns)
        self.set_aside = len(labels.set_aside)
        """How many saved labels are not used, since their pictures have changed."""

    def _key(self, position: int) -> Key:
        return self._rows.keys[position : position + 1].tolist()[0]


def _replayed(labels: dict[int, bool], answers: Iterable[Answer]) -> dict[int, bool]:
    for answer in answers:
        labels.pop(answer.position, None)
        if answer.matches is not None:
            labels[answer.position] = answer.matches
    return labels
