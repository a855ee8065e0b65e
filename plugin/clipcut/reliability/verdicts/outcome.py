"""What a check returns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from clipcut.reliability.degradation.pool import Copy
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.images import Original
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.settings import Settings
from clipcut.reliability.verdicts.bootstrap import Part, Verdict, conjunction

_CLEARLY_CHANGED = 0.3


@dataclass(frozen=True)
class Curve:
    """A requirement's metric in each bin of visual change. `changes` are the bins' centres."""

    requirement: Requirement
    changes: list[float]
    copies: list[int]
    values: dict[str, list[float]]


@dataclass(frozen=True)
class Example:
    """A copy on which the component makes `errors` more mistakes than on the original."""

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
        text = f"{self.verdict.capitalize()}, with a margin of {self.settings.margin:g}, on {images}."
        measured = [part for part in self.parts if part.distance is not None]
        if shown := [part for part in measured if part.verdict == self.verdict] or measured:
            worst = max(shown, key=lambda part: part.distance or 0)
            text += f" The largest distance is {worst.distance:.3f} ({worst.lower:.3f} to {worst.upper:.3f})."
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
        remarks = [f"{len(parts)} {parts[0]}: {reason}" for reason, parts in open_parts.items() if reason]
        if self.left_out:
            name, reason = next(iter(self.left_out.items()))
            remarks.append(f"{len(self.left_out):,} more files took no part, such as {name}: {reason}.")
        for each in self.shortfalls:
            limit = f"{'epsilon, ' * (self.epsilons.get(each.transformation) == each.threshold)}{each.threshold:.2f}"
            remarks.append(f"{len(each.images):,} images have no {each.transformation} copy within {limit}.")
        for name, epsilon in self.epsilons.items():
            if epsilon > _CLEARLY_CHANGED:
                remarks.append(f"Epsilon for {name} is {epsilon:.2f}, so its baseline is itself clearly degraded.")
        origins = dict.fromkeys(f"{part.requirement.origin}, on {part.requirement.vif} VIF" for part in self.parts)
        return [f"Thresholds: {'; '.join(origins)}.", *remarks, *self.notes]

    def document(self) -> dict[str, Any]:
        """As `--format json` prints it."""
        return {
            "verdict": self.verdict,
            "failing": self.failing,
            "summary": self.summary(),
            "component": self.component,
            "images": self.images,
            **asdict(self.settings),
            "epsilon": dict(self.epsilons),
            "requirements": [part.document() for part in self.parts],
            "left_out": dict(self.left_out),
            "shortfalls": list(map(asdict, self.shortfalls)),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"<Outcome {self.component}: {self.summary()}>"
