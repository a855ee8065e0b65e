"""What a user may search for, turned into vectors."""

import hashlib
import io
import logging
import os
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff.auto.example import ExampleQuery
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.find import PaperQuery
from clipcut.cutoff.ranking import Method
from clipcut.defaults import FAST_MODEL
from clipcut.encoder import TEMPLATES, Encoder, ModelName, encoder_for
from clipcut.errors import InputError, ModelError, PictureError
from clipcut.media.crops import Crop
from clipcut.media.files import open_source
from clipcut.media.locations import Location
from clipcut.search.prompts import check_meaning
from clipcut.store.layout import Layout
from clipcut.support.arrays import Floats, one_or_more, unit

if TYPE_CHECKING:
    from PIL.Image import Image

Query: TypeAlias = "str | PathLike[str] | Image | Crop | Sequence[PathLike[str] | Image | Crop] | ArrayLike"

logger = logging.getLogger(__name__)


def prepare(query: Query, method: str, model: ModelName | None, layout: Layout) -> Method:
    """The query as `method` reads it."""
    if isinstance(query, str):
        check_meaning(query, model)
    if method == "paper":
        return PaperQuery(query_vector(query, model, layout))
    if isinstance(query, str):
        encoder = required_encoder(model, layout)
        embeddings = encoder.prompt(query, TEMPLATES)
        check_dimension(model, embeddings.shape[1], layout)
        return PromptQuery(unit(embeddings.mean(axis=0)), vocabulary_of(encoder))
    if pictures := examples_in(query):
        examples = np.array([query_vector(picture, model, layout) for picture in pictures])
        are_crops = any(isinstance(picture, Crop) for picture in pictures)
        return ExampleQuery(examples, vocabulary_of(required_encoder(model, layout)), are_crops)
    vector, words = _given_vector(query, layout), _vocabulary_if_known(model, layout)
    return PromptQuery(vector, words) if words and words.is_text(vector) else ExampleQuery(vector[None], words)


def is_about_parts(query: Query, prepared: Method) -> bool:
    """Whether it is compared with regions, where a collection has them. A whole picture is compared with whole ones."""
    return (
        isinstance(query, str)
        or isinstance(prepared, PromptQuery)
        or any(isinstance(each, Crop) for each in examples_in(query))
    )


def _vocabulary_if_known(model: ModelName | None, layout: Layout) -> Vocabulary | None:
    """A vector can be searched for without a model, so one that does not load is no reason to fail."""
    if model is None:
        return None
    try:
        words = vocabulary_of(required_encoder(model, layout))
        check_dimension(model, len(words.mean), layout)
    except ModelError as error:
        logger.warning("The vector is searched for as if its model were unknown. %s", error)
        return None
    return words


def describe(query: Query) -> str:
    """A prompt as it is. Anything else is named by its content, so that its labels can be found again."""
    if isinstance(query, str):
        return query
    digest = hashlib.sha256()
    for each in examples_in(query) or [np.asarray(query, dtype=np.float32)]:
        if isinstance(each, Crop):
            digest.update(repr(each.box).encode())
            each = _image_of(each)
        with open_source(os.fspath(each)) if isinstance(each, PathLike) else io.BytesIO(each.tobytes()) as file:
            digest.update(file.read())
    return f"<{'image' if examples_in(query) else 'vector'} {digest.hexdigest()[:12]}>"


def examples_in(query: Any) -> tuple[Any, ...]:
    """The example images of a query that consists of them. Pillow is not imported just to ask."""
    parts = one_or_more(query)
    return parts if all(isinstance(part, PathLike | Crop) or hasattr(part, "getexif") for part in parts) else ()


@lru_cache(maxsize=4)
def vocabulary_of(encoder: Encoder) -> Vocabulary:
    return Vocabulary.of(encoder.vocabulary())


def query_vector(query: Query, model: ModelName | None, layout: Layout) -> Floats:
    """The query's own unit vector."""
    if isinstance(query, str):
        vector = required_encoder(model, layout).prompt(query)[0]
    elif pictures := examples_in(query):
        encoder = required_encoder(model, layout)
        vector = unit(np.mean([_picture_vector(picture, encoder) for picture in pictures], axis=0))
    else:
        return _given_vector(query, layout)
    check_dimension(model, len(vector), layout)
    return vector


def required_encoder(model: ModelName | None, layout: Layout) -> Encoder:
    if model is None:
        raise ModelError(
            f"Collection {layout.schema.name!r} does not record which model made its vectors. "
            f"Name it with model= or --model, such as {FAST_MODEL}."
        )
    check_dimension(model, model.dimension, layout)
    return encoder_for(model)


def check_dimension(model: ModelName | None, dimension: int | None, layout: Layout) -> None:
    if dimension not in (None, layout.dimension):
        raise ModelError(
            f"{model} makes vectors of dimension {dimension}, but those of {layout.schema.name!r} have "
            f"{layout.dimension}. Name the model that made them."
        )


def read_example(example: "PathLike[str] | Image | Crop") -> "Image":
    """The whole picture, also of a crop."""
    from clipcut.media.pictures import as_seen

    given = _image_of(example) if isinstance(example, Crop) else example
    try:
        return Location(os.fspath(given)).picture().image if isinstance(given, PathLike) else as_seen(given)
    except PictureError as error:
        raise PictureError(f"Cannot read the example image {given!s}: {error}.") from error


def _picture_vector(query: "PathLike[str] | Image | Crop", encoder: Encoder) -> Floats:
    image = read_example(query)
    tower = encoder.image_tower
    if isinstance(query, Crop):
        from clipcut.encoder.regions import square_around

        image = square_around(image, query.box)
    return tower.encode([tower.prepare(image)])[0]


def _image_of(crop: Crop) -> "PathLike[str] | Image":
    return Path(crop.image) if isinstance(crop.image, str) else crop.image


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
