"""What a user may search for, turned into vectors."""

from functools import lru_cache
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from clipcut.arrays import Floats, unit
from clipcut.cutoff.evidence import Vocabulary
from clipcut.cutoff.example import ExampleQuery
from clipcut.cutoff.find import PaperQuery
from clipcut.cutoff.prompt import PromptQuery
from clipcut.cutoff.ranking import Method
from clipcut.encoder import PHOTO_TEMPLATE, Encoder, ModelName, encoder_for
from clipcut.errors import InputError, ModelError, PictureError
from clipcut.store.layout import Layout

if TYPE_CHECKING:
    from PIL.Image import Image

Query: TypeAlias = "str | PathLike[str] | Image | ArrayLike"


def prepare(query: Query, method: str, model: ModelName | None, layout: Layout) -> Method:
    """The query as `method` reads it."""
    if isinstance(query, str) and method == "auto":
        encoder = required_encoder(model, layout)
        embeddings = encoder.prompt(query, ("{}", PHOTO_TEMPLATE))
        check_dimension(model, embeddings.shape[1], layout)
        return PromptQuery(embeddings, _vocabulary(encoder))
    vector = query_vector(query, model, layout)
    return ExampleQuery(vector, is_picture(query)) if method == "auto" else PaperQuery(vector)


def describe(query: Query) -> str | None:
    return query if isinstance(query, str) else None


def is_picture(query: Query) -> bool:
    return isinstance(query, PathLike) or hasattr(query, "getexif")  # Pillow is not imported just to ask


@lru_cache(maxsize=4)
def _vocabulary(encoder: Encoder) -> Vocabulary:
    return Vocabulary.of(encoder.vocabulary())


def query_vector(query: Query, model: ModelName | None, layout: Layout) -> Floats:
    """The query's own unit vector."""
    if isinstance(query, str):
        vector = required_encoder(model, layout).prompt(query)[0]
    elif is_picture(query):
        vector = _picture_vector(query, required_encoder(model, layout))
    else:
        return _given_vector(query, layout)
    check_dimension(model, len(vector), layout)
    return vector


def required_encoder(model: ModelName | None, layout: Layout) -> Encoder:
    if model is None:
        raise ModelError(
            f"Collection {layout.schema.name!r} does not record which model made its vectors. "
            "Name it with model= or --model."
        )
    check_dimension(model, model.dimension, layout)
    return encoder_for(model)


def check_dimension(model: ModelName | None, dimension: int | None, layout: Layout) -> None:
    if dimension not in (None, layout.dimension):
        raise ModelError(
            f"{model} makes vectors of dimension {dimension}, but those of {layout.schema.name!r} have "
            f"{layout.dimension}. Name the model that made them."
        )


def _picture_vector(query: "Query", encoder: Encoder) -> Floats:
    from clipcut.pictures import as_seen, open_picture

    try:
        image = open_picture(query).image if isinstance(query, PathLike) else as_seen(query)  # type: ignore[arg-type]
    except PictureError as error:
        raise PictureError(f"Cannot read the example image {query!s}: {error}.") from error
    tower = encoder.image_tower
    return tower.encode([tower.prepare(image)])[0]


def _given_vector(query: "Query", layout: Layout) -> Floats:
    try:
        vector: Floats = np.asarray(query, dtype=np.float64).squeeze()
    except (TypeError, ValueError):
        raise InputError(f"A query is text, an image, a Path or a vector, not {type(query).__name__}.") from None
    if vector.shape != (layout.dimension,):
        raise InputError(f"The query has shape {vector.shape}, but the vectors have dimension {layout.dimension}.")
    vector = unit(vector)
    if np.isnan(vector).any():
        raise InputError("The query vector is zero or not finite, so it has no direction.")
    return vector.astype(np.float32)
