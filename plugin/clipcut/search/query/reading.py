"""What a user may search for, turned into vectors."""

import hashlib
import io
import logging
import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff.auto.bare import BareVectorQuery, GuessedPromptQuery
from clipcut.cutoff.auto.example import ExampleQuery
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.cutoff.auto.text_rows import TextRowsQuery
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.find import PaperQuery
from clipcut.cutoff.ranking import Method
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import TEMPLATES, Encoder, encoder_for, parse_model
from clipcut.encoder.own import OwnEncoder
from clipcut.errors import InputError, ModelError, PictureError
from clipcut.media.crops import Crop
from clipcut.media.files import open_source
from clipcut.media.locations import Location
from clipcut.search.query.encoders import Encoders, vocabulary_of
from clipcut.search.query.prompts import check_meaning
from clipcut.store.layout import Layout
from clipcut.support.arrays import Floats, one_or_more, unit
from clipcut.support.running import timed

if TYPE_CHECKING:
    from PIL.Image import Image

Query: TypeAlias = "str | PathLike[str] | Image | Crop | Sequence[PathLike[str] | Image | Crop] | ArrayLike"

logger = logging.getLogger(__name__)


@timed("encode")
def prepare(query: Query, method: str, encoders: Encoders) -> Method:
    """The query as `method` reads it."""
    if isinstance(query, str) and not encoders.rows_are_text:
        check_meaning(query, None if encoders.own else encoders.model)
    if method == "paper":
        return PaperQuery(query_vector(query, encoders))
    if encoders.rows_are_text:
        return TextRowsQuery(query_vector(query, encoders), encoders.vocabulary())
    if isinstance(query, str):
        embeddings = encoders.checked(encoders.for_text().prompt(query, TEMPLATES))
        return PromptQuery(unit(embeddings.mean(axis=0)), encoders.vocabulary())
    if pictures := examples_in(query):
        examples = np.array([query_vector(picture, encoders) for picture in pictures])
        return ExampleQuery(examples, encoders.vocabulary(), any(isinstance(each, Crop) for each in pictures))
    return _for_vector(given_vector(query, encoders.layout), encoders)


@timed("encode")
def foresee(own: OwnEncoder | None, queries: Sequence[object]) -> None:
    """Let an own encoder embed the prompts among `queries` in one call."""
    if own:
        own.foresee(query for query in queries if isinstance(query, str))


def is_about_parts(query: Query, prepared: Method) -> bool:
    """Whether it is compared with regions, where a collection has them. A whole picture is compared with whole ones."""
    return (
        isinstance(query, str)
        or isinstance(prepared, PromptQuery)
        or any(isinstance(each, Crop) for each in examples_in(query))
    )


def _for_vector(vector: Floats, encoders: Encoders) -> Method:
    if words := _vocabulary_if_known(encoders):
        return PromptQuery(vector, words) if words.is_text(vector) else ExampleQuery(vector[None], words)
    for shipped in map(parse_model, (DEFAULT_MODEL, FAST_MODEL)):
        if shipped.dimension == len(vector) and (theirs := vocabulary_of(encoder_for(shipped))).is_text(vector):
            return GuessedPromptQuery(PromptQuery(vector, theirs))
    return BareVectorQuery(vector)


def _vocabulary_if_known(encoders: Encoders) -> Vocabulary | None:
    """A vector can be searched for without a model, so one that does not load is no reason to fail."""
    try:
        return encoders.vocabulary() if encoders.can_read_text else None
    except ModelError as error:
        logger.warning("The vector is searched for as if its model were unknown. %s", error)
        return None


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


def query_vector(query: Query, encoders: Encoders) -> Floats:
    """The query's own unit vector."""
    if isinstance(query, str):
        return encoders.checked(encoders.for_text().prompt(query)[0])
    if pictures := examples_in(query):
        encoder = encoders.for_images()
        return encoders.checked(unit(np.mean([_picture_vector(picture, encoder) for picture in pictures], axis=0)))
    return given_vector(query, encoders.layout)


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


def given_vector(query: "Query", layout: Layout) -> Floats:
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
