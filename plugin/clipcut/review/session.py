"""One search under review."""

import re
import secrets
from typing import Any

import numpy as np

from clipcut.errors import InputError
from clipcut.labels.certification import Certificate, Certification
from clipcut.labels.refinement import Refinement
from clipcut.output import view
from clipcut.search.selection import Selection
from clipcut.support.arrays import Ints

PAGE_ROWS = 96
_AT_THE_CUT, _TO_TEACH = 24, 4


class Session:
    def __init__(self, selection: Selection, prompt: str) -> None:
        self.name = secrets.token_hex(8)
        self._refinement = Refinement(selection, prompt)
        self._refit()
        selection.rows.release()

    @property
    def certificate(self) -> Certificate | None:
        certificate = self._certification and self._certification.certificate()
        return certificate if certificate and certificate.labels else None

    def state(self) -> dict[str, Any]:
        certificate = self.certificate
        moved = self.result is not self._fitted
        return view.state(self.result) | {
            "search": self.name,
            "moved": moved,
            "certificate": certificate and str(certificate),
        }

    def move_cut(self, threshold: float | None) -> None:
        """None goes back to the fitted cut. A certificate holds for one set of hits, so it starts again."""
        moved = None if threshold is None else self._fitted.recut(threshold, "You placed this cut.")
        self.result = moved or self._fitted
        self._certification: Certification | None = None

    def label(self, position: int, matches: bool | None, certifying: bool) -> None:
        self._refinement.answers.set(position, matches)
        if not (certifying and self._certification):
            self._refit()

    def rows(self, which: str, start: int) -> list[dict[str, Any]]:
        positions = self._positions(which, start)
        labels = map(self._refinement.answers.given.get, positions.tolist())
        return [card | {"label": label} for card, label in zip(view.cards(self.result, positions), labels, strict=True)]

    def position_of(self, id: str) -> int:
        keys = self.result.keys
        is_number = keys.dtype != object and re.fullmatch(r"-?[0-9]{1,19}", id)
        found = np.flatnonzero(keys == (int(id) if is_number else id))
        if not len(found):
            raise InputError(f"There is no row {id!r}.")
        return int(found[0])

    def _refit(self) -> None:
        self._fitted = self._refinement.result()
        self.move_cut(None)

    def _positions(self, which: str, start: int) -> Ints:
        result, hits = self.result, self.result.positions
        if which == "inside":
            return hits[result.distances[hits] <= result.cutoff.threshold][::-1][:_AT_THE_CUT]
        if which == "outside":
            return view.beyond_cut(result, _AT_THE_CUT)
        if which == "teach":
            return self._refinement.most_informative(_TO_TEACH)
        if which == "check" and len(hits):
            self._certification = self._certification or Certification(result, self._refinement.answers)
            position = self._certification.next_row()
            return np.array([] if position is None else [position], dtype=np.intp)
        return hits[start : start + PAGE_ROWS]
