"""A reliability check as one HTML file that needs nothing else."""

import io
from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from clipcut.errors import InputError
from clipcut.output import html
from clipcut.output.plots import CUT_COLOUR, REST_COLOUR
from clipcut.reliability.degradation.pool import Degrader
from clipcut.reliability.inputs import masks
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.requirements.names import class_key
from clipcut.reliability.verdicts.outcome import Curve, Example, Outcome
from clipcut.support import progress
from clipcut.support.files import write_file
from clipcut.support.text import printable

_SIDE, _PLOTS_A_ROW = 420, 4
_LINE_COLOURS, _WANTED, _OTHER = ("#14705c", "#3b6ea5"), "#00e5a0", "#ffd23f"


def save_report(outcome: Outcome, path: str | PathLike[str]) -> None:
    """Write the verdicts, curves and worst pairs of `outcome` to the HTML file `path`. Raises OSError if that fails."""
    with progress.step("Writing the report"):
        sections = [
            {
                "title": name.capitalize(),
                "is_annotated": kind == "cp",
                "plot": _plot(list(curves), outcome),
                "pairs": [_pair(each, outcome) for each in outcome.worst if _section(each) == (name, kind)],
            }
            for (name, kind), curves in groupby(outcome.curves, _section)
        ]
        page = html.render("reliability.html", outcome=outcome, sections=sections)
    write_file(path, page.encode(errors="backslashreplace"))


def _section(each: Curve | Example) -> tuple[str, str]:
    return each.requirement.transformation, each.requirement.kind


def _plot(curves: Sequence[Curve], outcome: Outcome) -> str:
    rows = -(-len(curves) // _PLOTS_A_ROW)
    figure = Figure(figsize=(3.4 * _PLOTS_A_ROW, 2.9 * rows), layout="constrained")
    for at, curve in enumerate(curves, 1):
        axes = figure.add_subplot(rows, _PLOTS_A_ROW, at)
        own = [part for part in outcome.parts if part.requirement.describe() == curve.requirement.describe()]
        axes.bar(curve.changes, 0.2 * np.array(curve.copies) / max(curve.copies), 0.09, color=REST_COLOUR)
        for (name, values), colour in zip(curve.values.items(), _LINE_COLOURS, strict=False):
            axes.plot(curve.changes, values, "o-", color=colour, markersize=3, label=curve.requirement.in_words(name))
            if (baseline := own[0].baseline[name]) is not None:
                axes.axhline(baseline, color=colour, linewidth=0.8, linestyle=":")
        for part in own:
            axes.axvline(part.requirement.threshold, color=CUT_COLOUR, linestyle="--", linewidth=1)
        axes.set_title(printable(curve.requirement.describe())[:52], parse_math=False, fontsize=9)
        axes.set(xlim=(0, 1), ylim=(0, 1.04), xlabel="visual change")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="center left")
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return html.data_url(file.getvalue(), "png")


def _pair(example: Example, outcome: Outcome) -> dict[str, Any]:
    classes = {class_key(part.requirement.label) for part in outcome.parts if part.requirement.label}
    has_boxes = example.requirement.task in ("detection", "segmentation")
    try:
        degrader = Degrader(example.original, example.copy.digest)
    except InputError:
        degrader = None  # the page then shows the labels alone
    sides = []
    for scale, detections in ((None, example.reference), (example.copy.scale, example.found)):
        image = Image.fromarray(degrader.make(scale, example.copy.parameters)) if degrader else None
        url = image and html.data_url(html.as_jpeg(_marked(image, detections if has_boxes else (), classes)), "jpeg")
        labels = [each.label for each in detections]
        said = ", ".join(f"{labels.count(each)} {each}" if has_boxes else each for each in dict.fromkeys(labels))
        sides.append({"image": url, "labels": said or "nothing"})
    return {"name": printable(str(example.original.location)), "example": example, "sides": sides}


def _marked(image: Image.Image, detections: Sequence[Detection], classes: set[str]) -> Image.Image:
    width = image.width
    image.thumbnail((_SIDE, _SIDE))
    draw = ImageDraw.Draw(image, "RGBA")
    for each in sorted(detections, key=lambda each: class_key(each.label) in classes):
        colour = _WANTED if class_key(each.label) in classes else _OTHER
        box = [corner * image.width / width for corner in np.clip(each.box or (), -width, 20 * width)]
        if each.mask:
            draw.bitmap((0, 0), Image.fromarray(masks.decode(each.mask) * 90).resize(image.size), fill=colour)
        draw.rectangle(box, outline=colour, width=2)
        if box[2] - box[0] > 6 * len(each.label):
            draw.text((box[0] + 3, box[1] + 2), printable(each.label)[:30], colour, stroke_width=1, stroke_fill="black")
    return image
