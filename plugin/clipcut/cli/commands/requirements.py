"""`clipcut requirements generate` and `estimate`, and the options that `check` shares with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clipcut import reliability
from clipcut.cli import options, terminal
from clipcut.errors import InputError
from clipcut.output import records
from clipcut.reliability.requirements.names import TRANSFORMATIONS
from clipcut.support.numbers import number

if TYPE_CHECKING:
    from clipcut.reliability import Requirement

TaskName = Literal["classification", "detection", "segmentation"]


def _option(help: str, *names: str, **more: Any) -> Any:
    return options.in_panel("Requirements", help, *names, **more)


Task = Annotated[TaskName, _option("What the model does.", case_sensitive=False)]
Classes = Annotated[
    list[str] | None, _option("A class that the model knows, such as person.", "--class", metavar="NAME")
]
Vif = Annotated[
    Literal["pixel", "wavelet"] | None,
    _option(
        "Which measure of visual change (VIF) your own thresholds are in.",
        show_default="wavelet for classification, else pixel",
    ),
]
Annotations = Annotated[
    Path | None, typer.Option(help="Ground truth: COCO JSON, a folder of VOC XML, or a CSV of boxes or labels.")
]


@dataclass(frozen=True)
class RequirementOptions:
    transformation: Annotated[list[str], _option(f"How images degrade: {', '.join(TRANSFORMATIONS)}.", metavar="NAME")]
    class_: Classes = None
    kind: Annotated[
        Literal["pp", "cp"],
        _option(
            "What must hold on degraded images: the model's own predictions on the originals (pp), "
            "or its correctness by --annotations (cp).",
            case_sensitive=False,
        ),
    ] = "pp"
    threshold: Annotated[
        list[str] | None,
        _option(
            "The visual change, from 0 to 1, up to which the model must hold.",
            show_default="the published one",
            metavar="[SUBTASK=]VALUE",
        ),
    ] = None
    thresholds: Annotated[Path | None, _option("Your own thresholds, as `estimate` writes them.")] = None
    borrow: Annotated[
        str | None, _option("Use this class's published thresholds for classes that have none.", metavar="CLASS")
    ] = None
    vif: Vif = None

    def generate(self, task: str, classes: list[str] | None) -> "list[Requirement]":
        own: Any = reliability.read_thresholds(self.thresholds) if self.thresholds else ()
        values = self.threshold or []
        if values and (self.thresholds or (len(values) > 1 and not all("=" in each for each in values))):
            raise InputError("Give one --threshold VALUE, or one --threshold SUBTASK=VALUE for each, or --thresholds.")
        if values and "=" in values[0]:
            own = {name: number(value, "--threshold") for name, value in options.pairs("--threshold", values).items()}
        elif values:
            own = number(values[0], "--threshold")
        return reliability.generate(
            task, self.transformation, classes or (), kind=self.kind, thresholds=own, vif=self.vif, borrow=self.borrow
        )


@dataclass
class Output:
    format: Annotated[
        Literal["table", "json", "csv"] | None,
        typer.Option(help="How to write the result.", show_default="by --output's ending, or table"),
    ] = None
    output: Annotated[Path | None, typer.Option(help="Write the result to this file.")] = None

    def __post_init__(self) -> None:
        terminal.check_outputs(self.output)
        self.chosen_format = options.format_for(self.format, self.output, ("table", "json", "csv"))

    def write(self, rows: list[dict[str, Any]]) -> None:
        to_text = records.to_csv if self.chosen_format == "csv" else records.to_table
        data = records.to_json(rows) if self.chosen_format == "json" else to_text(rows, list(rows[0]))
        terminal.emit(data, self.output)


def generate(task: Task, required: RequirementOptions, out: Output) -> None:
    """List the requirements that `check` would test, with their thresholds.

    The published thresholds come from small experiments with people, and are not safety limits.

    Example: clipcut requirements generate --task detection --transformation frost --class person
    """
    out.write([each.document() for each in required.generate(task, required.class_)])


def estimate(
    answers: Annotated[Path, typer.Argument(help="A CSV of people's answers or, for detection, of their boxes.")],
    task: Task = "classification",
    kind: Annotated[
        Literal["pp", "cp"] | None,
        typer.Option(
            help="Estimate only for keeping predictions (pp), or for keeping correctness (cp).",
            show_default="all that the data allow",
        ),
    ] = None,
    transformation: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Estimate only for this transformation. It is needed if the file names none."
        ),
    ] = None,
    class_: Classes = None,
    baseline: Annotated[
        float | None,
        typer.Option(
            help="People's accuracy on the originals. It is needed if the file holds counts, and not single answers."
        ),
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="For detection: a CSV with each degraded image's original and visual change.")
    ] = None,
    masks: Annotated[Path | None, typer.Option(help="For segmentation: the masks that people drew.")] = None,
    annotations: Annotations = None,
    vif: Vif = None,
    *,
    out: Output,
) -> None:
    """Estimate how much visual change people tolerate, from their answers.

    Example: clipcut requirements estimate answers.csv --output thresholds.csv
    """
    shared: dict[str, Any] = {"kind": kind, "transformation": transformation} | ({"vif": vif} if vif else {})
    if task == "classification":
        if pairs or masks or annotations or len(class_ or ()) > 1:
            raise InputError("--pairs, --masks, --annotations and several classes are for --task detection.")
        label = class_[0] if class_ else None
        found = reliability.estimate_classification(answers, label=label, baseline=baseline, **shared)
    elif not pairs or baseline is not None or (task == "segmentation") != bool(masks):
        raise InputError("Detection needs --pairs, and segmentation --masks too. Neither takes a --baseline.")
    else:
        found = reliability.estimate_detection(
            answers, pairs, class_ or (), annotations=annotations, masks=masks, **shared
        )
    out.write([each.document() for each in found])
