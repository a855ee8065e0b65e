"""What the page shows of a result. The review page and the report share it."""

import base64
import io
import secrets
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from clipcut.media.crops import Box
from clipcut.media.locations import Location
from clipcut.output.formats import summary
from clipcut.search.result import SearchResult
from clipcut.support.arrays import Ints
from clipcut.support.text import printable

BOX_COLOUR = (0, 229, 160)
_BARS, _STEPS_A_BAR = 100, 10
_TEMPLATES = Environment(loader=PackageLoader("clipcut.output", "page"), autoescape=True)


def render(template: str = "page.html", **data: Any) -> str:
    """page.html is live or, given a `report`, self-contained."""
    return _TEMPLATES.get_template(template).render({"report": None} | data, nonce=secrets.token_urlsafe())


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def state(result: SearchResult) -> dict[str, Any]:
    distances, cutoff = np.sort(result.fitted_distances), result.cutoff
    span = [float(distances[0]), float(distances[-1])] if len(distances) else [0.0, 1.0]
    margin = max(span[1] - span[0], 1e-3) * 0.02
    low, high = span[0] - margin, span[1] + margin
    steps = np.linspace(low, high, _BARS * _STEPS_A_BAR + 1)
    curves = cutoff.fit.curves(steps[::5]) if cutoff.fit else {}
    rows_a_bar = len(distances) * (high - low) / _BARS
    return {
        "prompt": printable(result.meaning if result.terms else result.prompt or ""),
        "collection": result.collection,
        "status": result.status,
        "reason": summary(result) if result.terms or result.dedupe or result.max_per else cutoff.reason,
        "threshold": cutoff.threshold,
        "hits": len(result.positions),
        "total": result.total - result.left_out,
        "labels": len(result.labels),
        "estimates": result.estimates and vars(result.estimates),
        "range": [low, high],
        "within": np.searchsorted(distances, steps, side="right").tolist(),
        "curves": {name: np.nan_to_num(curve * rows_a_bar).round(5).tolist() for name, curve in curves.items()},
    }


def beyond_cut(result: SearchResult, count: int) -> Ints:
    """The nearest rows that the cut leaves out."""
    outside = np.flatnonzero((result.distances > result.cutoff.threshold) & np.isfinite(result.distances))
    outside = outside[~np.isin(outside, result.positions)]
    nearest = outside[np.argpartition(result.distances[outside], count)[:count]] if len(outside) > count else outside
    return nearest[np.argsort(result.distances[nearest], kind="stable")]


def cards(result: SearchResult, positions: Ints) -> list[dict[str, Any]]:
    found = []
    for hit in result.hits_at(positions, result.fields(positions, Location.field_names(result.layout.schema))):
        name = printable(str(Location.of(hit.fields) if isinstance(hit.fields.get("path"), str) else hit.id))
        # The id as text, since JavaScript would round a 63-bit number.
        found.append({"id": str(hit.id), "name": name, "distance": hit.distance, "probability": hit.probability})
    return found


def thumbnail(result: SearchResult, position: int, side: int) -> bytes:
    """A JPEG made from the decoded picture, so that no other file's bytes can ever be passed on."""
    (fields,) = result.fields(np.array([position]), Location.field_names(result.layout.schema))
    image = Location.of(fields).picture(side // 6).image
    image.thumbnail((side, side), Image.Resampling.BICUBIC)
    if box := result.boxes_at(np.array([position]))[0]:
        _outline(image, box)
    return as_jpeg(image)


def _outline(image: Image.Image, box: Box) -> None:
    """Bright on dark, so that it shows on any background."""
    corners, width = np.multiply(box, np.tile(image.size, 2) - 1).round(), max(2, image.width // 200)
    draw = ImageDraw.Draw(image)
    draw.rectangle(corners.tolist(), outline="black", width=width + 1)
    draw.rectangle(corners.tolist(), outline=BOX_COLOUR, width=width)


def as_jpeg(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=78, comment=b"")
    return file.getvalue()
