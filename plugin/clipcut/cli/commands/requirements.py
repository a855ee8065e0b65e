"""`clipcut requirements generate` and `estimate`, and the options that `check` shares with them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clipcut import reliability
from clipcut.cli import options, terminal
from clipcut.errors import InputError
from clipcut.output import records

if TYPE_CHECKING:
    from clipcut.reliability import Requirement

_PANEL = "Requirements"
TaskName = Literal["classification", "detection", "segmentation"]

Task = Annotated[TaskName, typer.Option(case_sensitive=False, help="What the model does.", rich_help_panel=_PANEL)]
Kind = Annotated[
    Literal["pp", "cp"],
    typer.Option(
        case_sensitive=False, help="Preserve predictions (needs no labels) or correctness.", rich_help_panel=_PANEL
    ),
]
Transformations = Annotated[
    list[str],
    typer.Option(help="brightness, frost, contrast, noise, blur or jpeg. Can be repeated.", rich_help_panel=_PANEL),
]
Classes = Annotated[
    list[str] | None, typer.Option("--class", help="A class of objects. Can be repeated.", rich_help_panel=_PANEL)
]
OwnThresholds = Annotated[
    list[str] | None,
    typer.Option(metavar="[SUBTASK=]VALUE", help="Your own threshold. Can be repeated.", rich_help_panel=_PANEL),
]
ThresholdsFile = Annotated[
    Path | None, typer.Option(help="Your own thresholds, as `estimate` writes them.", rich_help_panel=_PANEL)
]
Borrow = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="Use this class's thresholds for those with none.", rich_help_panel=_PANEL),
]
Vif = Annotated[
    Literal["pixel", "wavelet"] | None,
    typer.Option(
        help="The VIF that your own thresholds are on.",
        show_default="wavelet for classification, else pixel",
        rich_help_panel=_PANEL,
    ),
]
Annotations = Annotated[
    Path | None, typer.Option(help="Ground truth: COCO JSON, a folder of VOC XML, or a CSV of boxes or labels.")
]
Format = Annotated[
    Literal["table", "json", "csv"] | None,
    typer.Option(help="How to write the result.", show_default="by --output's ending, or table"),
]
Output = Annotated[Path | None, typer.Option(help="Write the result to this file.")]


def generate(
    task: Task,
    transformation: Transformations,
    class_: Classes = None,
    kind: Kind = "pp",
    threshold: OwnThresholds = None,
    thresholds: ThresholdsFile = None,
    borrow: Borrow = None,
    vif: Vif = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Print the atomic requirements on a task. The published thresholds are fragile, and are not safety limits.

    Example: clipcut requirements generate --task detection --transformation frost --class person
    """
    chosen_format = checked_format(format, output)
    found = requirements_of(task, transformation, class_, kind, threshold, thresholds, borrow, vif)
    _write([each.document() for each in found], chosen_format, output)


def estimate(
    answers: Annotated[Path, typer.Argument(help="A CSV of people's answers or, for detection, of their boxes.")],
    task: Task = "classification",
    kind: Annotated[
        Literal["pp", "cp"] | None,
        typer.Option(help="Estimate only this kind.", show_default="all that the data allow"),
    ] = None,
    transformation: Annotated[str | None, typer.Option(help="Estimate only this one, or name the file's.")] = None,
    class_: Classes = None,
    baseline: Annotated[float | None, typer.Option(help="People's accuracy on the originals, for counts.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="For detection: each copy's original and visual change.")] = None,
    masks: Annotated[Path | None, typer.Option(help="For segmentation: the masks that people drew.")] = None,
    annotations: Annotations = None,
    vif: Vif = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Estimate how much visual change people tolerate, from their answers.

    Example: clipcut requirements estimate answers.csv --output thresholds.csv
    """
    chosen_format = checked_format(format, output)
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
    _write([each.document() for each in found], chosen_format, output)


def requirements_of(
    task: str,
    transformations: list[str],
    classes: list[str] | None,
    kind: str,
    values: list[str] | None,
    file: Path | None,
    borrow: str | None,
    vif: str | None,
) -> "list[Requirement]":
    from clipcut.support.tables import number

    own: Any = reliability.read_thresholds(file) if file else ()
    if values and (file or (len(values) > 1 and not all("=" in each for each in values))):
        raise InputError("Give one --threshold VALUE, or one --threshold SUBTASK=VALUE for each, or --thresholds.")
    if values and "=" in values[0]:
        named = options.pairs("--threshold", values)
        own = {name: number({"--threshold": value}, "--threshold") for name, value in named.items()}
    elif values:
        own = number({"--threshold": values[0]}, "--threshold")
    return reliability.generate(task, transformations, classes or (), kind=kind, thresholds=own, vif=vif, borrow=borrow)


def checked_format(format: str | None, output: Path | None) -> str:
    terminal.check_outputs(output)
    return options.format_for(format, output, ("table", "json", "csv"))


def _write(rows: Sequence[dict[str, Any]], format: str, output: Path | None) -> None:
    write = records.to_csv if format == "csv" else records.to_table
    terminal.emit(records.to_json(list(rows)) if format == "json" else write(rows, list(rows[0])), output)
