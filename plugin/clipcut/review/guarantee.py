"""A certification that the page takes up again with each request, from its draw and the saved labels."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from clipcut.labels.answers import Answers
from clipcut.labels.certification import Certificate, Certification
from clipcut.search.result import SearchResult


class Guarantee:
    """`drawn_from` is the result at the time of the draw. Labels given since move their own pictures and no others."""

    def __init__(self, drawn_from: SearchResult, answers: Answers, seed: int) -> None:
        self._drawn_from = drawn_from
        self.certification = Certification(drawn_from, answers, seed=seed)
        self.result = drawn_from.relabelled(dict(answers.given))

    @cached_property
    def certificate(self) -> Certificate:
        """Later labels can only raise the true precision, except where one is taken back and leaves a hit unchecked."""
        certificate, before, now = self.certification.certificate(), self._drawn_from, self.result
        drawable = len(before.positions) - sum(before.labels.get(position, False) for position in before.positions)
        unchecked = sum(now.matching[position] for position in before.labels.keys() - now.labels.keys())
        share_covered = drawable / (drawable + unchecked) if unchecked else 1
        return replace(certificate, precision=float(certificate.precision * share_covered), result=now)

    def progress(self, target: float) -> dict[str, Any]:
        certificate = self.certificate
        return {
            "claim": str(certificate) if certificate.labels and certificate.is_informative else None,
            "precision": certificate.precision,
            "answers": certificate.labels,
            "matches": certificate.matches,
            "unanswered": len(self.certification.unanswered()),
            "remaining": self.certification.answers_to_reach(target),
        }
