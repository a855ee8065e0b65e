"""What a check settles before any component runs: its images, their truth and their copies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from clipcut.errors import InputError
from clipcut.reliability.degradation.pool import Pool, draw_pool
from clipcut.reliability.inputs.annotations import Annotated
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.images import Original, sampled
from clipcut.reliability.inputs.truth import UNANNOTATED, annotations_for
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.settings import Settings


@dataclass(frozen=True)
class Study:
    requirements: Sequence[Requirement]
    settings: Settings
    originals: list[Original]
    annotated: dict[Original, Annotated] | None
    left_out: dict[str, str]

    @classmethod
    def of(
        cls,
        requirements: Sequence[Requirement],
        originals: list[Original],
        left_out: dict[str, str],
        annotations: str | PathLike[str] | None,
        settings: Settings,
    ) -> "Study":
        requirements = list(dict.fromkeys(requirements))
        if len({each.task for each in requirements}) != 1:
            raise InputError("A check takes requirements on one task, and at least one.")
        if any(each.kind == "cp" for each in requirements) != bool(annotations):
            raise InputError(
                "To compare the model with --annotations, add --kind cp."
                if annotations
                else "--kind cp compares with ground truth. Give --annotations, or leave out --kind cp."
            )
        annotated = annotations_for(originals, Path(annotations), requirements[0].task) if annotations else None
        if annotated:
            left_out = left_out | {str(each.location): UNANNOTATED for each in originals if each not in annotated}
        return cls(requirements, settings, sampled(list(annotated or originals), settings), annotated, left_out)

    @property
    def task(self) -> str:
        return self.requirements[0].task

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(each.label for each in self.requirements if each.label))

    def draw(self) -> Pool:
        pool = draw_pool(self.originals, self.requirements, self.settings)
        return replace(pool, left_out=self.left_out | pool.left_out)

    def truth(self, pool: Pool) -> list[list[Detection]] | None:
        if self.annotated is None:
            return None
        return [self.annotated[subject.original].detections(subject.size) for subject in pool.subjects]
