"""What a check returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from clipcut.reliability.degradation.pool import Copy
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.images import Original
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.settings import Settings
from clipcut.reliability.verdicts.bootstrap import Part, Verdict, conjunction


@dataclass(frozen=True)
class Curve:
    """A requirement's metric in each bin of visual change. `changes` are the bins' centres."""

    requirement: Requirement
    changes: list[float]
    copies: list[int]
    values: dict[str, list[float]]


@dataclass(frozen=True)
class Example:
    """A copy on which the answers differ from the `reference` in `errors` more places than on the original."""

    requirement: Requirement
    original: Original
    copy: Copy
    change: float
    errors: int
    reference: Sequence[Detection]
    found: Sequence[Detection]


@dataclass(frozen=True)
class Shortfall:
    """The images of which no attempt stayed within a threshold."""

    transformation: str
    threshold: float
    images: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Outcome:
    component: str
    settings: Settings
    parts: list[Part]
    images: int
    sources: int
    """The images, with the frames of one recording counted once."""
    epsilons: Mapping[str, float]
    left_out: Mapping[str, str]
    """The reason for each image that took no part."""
    shortfalls: list[Shortfall]
    curves: list[Curve]
    worst: list[Example]
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return conjunction(self.parts)

    @property
    def failing(self) -> list[str]:
        """The subtasks that are violated."""
        violated = [part.requirement for part in self.parts if part.verdict == "violated"]
        return list(dict.fromkeys(each.subtask for each in violated if each.subtask))

    def summary(self) -> str:
        images = f"{self.images:,} image{'s' * (self.images != 1)}"
        text = f"{self.verdict.capitalize()}, on {images}, where a score may drop by {self.settings.margin:g}."
        measured = [part for part in self.parts if part.distance is not None]
        if shown := [part for part in measured if part.verdict == self.verdict] or measured:
            worst = max(shown, key=lambda part: part.distance or 0)
            text += f" The largest drop is {worst.distance:.3f} (likely {worst.lower:.3f} to {worst.upper:.3f})."
        violated = [part.requirement for part in self.parts if part.verdict == "violated"]
        steps = [each for each in violated if each.subtask]
        if places := "; ".join(dict.fromkeys(each.describe() for each in steps or violated)):
            text += f" It fails: {places}."
        return text

    def remarks(self) -> list[str]:
        """All that qualifies the verdict."""
        open_parts: dict[str, list[str]] = {}
        for part in self.parts:
            open_parts.setdefault(part.reason, []).append(part.verdict)
        remarks = [
            f"{len(parts)} of {len(self.parts)} {parts[0]}: {reason}" for reason, parts in open_parts.items() if reason
        ]
        if self.sources < self.images:
            remarks.append(f"Frames of one recording count as one source, and these images have {self.sources:,}.")
        if self.left_out:
            name, reason = next(iter(self.left_out.items()))
            remarks.append(f"{len(self.left_out):,} more files took no part, such as {name}: {reason}.")
        remarks += [
            f"For {len(each.images):,} images, no {each.transformation} is mild enough to stay within a visual change "
            f"of {each.threshold:.2g}."
            for each in self.shortfalls
        ]
        origins = dict.fromkeys(f"{part.requirement.origin}, on {part.requirement.vif} VIF" for part in self.parts)
        return [*self._baselines(), f"Source of the thresholds: {'; '.join(origins)}.", *remarks, *self.notes]

    def _baselines(self) -> Iterator[str]:
        kinds = {part.requirement.kind for part in self.parts}
        if "cp" in kinds:
            yield "Scores compare the model's answers with the annotations. The baseline is the score on the originals."
        if "pp" in kinds:
            changes = ", ".join(f"{change:.2g} for {name}" for name, change in self.epsilons.items())
            yield (
                "Scores compare the model's answers on degraded copies with its own on the originals. The baseline is "
                f"the score on the mildest copies, up to a visual change of {changes}."
            )

    def document(self) -> dict[str, Any]:
        """As `--format json` prints it."""
        return {
            "verdict": self.verdict,
            "failing": self.failing,
            "summary": self.summary(),
            "component": self.component,
            "images": self.images,
            "sources": self.sources,
            **asdict(self.settings),
            "epsilon": dict(self.epsilons),
            "requirements": [part.document() for part in self.parts],
            "left_out": dict(self.left_out),
            "shortfalls": list(map(asdict, self.shortfalls)),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"<Outcome {self.component}: {self.summary()}>"
