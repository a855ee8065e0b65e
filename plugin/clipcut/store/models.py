"""Which model a collection's vectors belong to."""

import json
from dataclasses import replace

from clipcut.encoder import ModelName, parse_model
from clipcut.encoder.names import HubFile
from clipcut.errors import ModelError
from clipcut.store.layout import HUB_FILE_PROPERTY, PREPROCESSING_PROPERTY, Schema


def model_for(schema: Schema, asked: str | None) -> ModelName | None:
    """The model asked for, else the recorded one. Vectors of two models cannot be compared, so they must agree."""
    given = asked or schema.model
    if given is None:
        return None
    name = parse_model(given)
    if schema.model and name.identity != schema.model_identity:
        other = "whose files have changed since" if str(name) == schema.model else f"not of {name}"
        raise ModelError(
            f"Collection {schema.name!r} holds vectors of {schema.model}, {other}. "
            "Use that model, or another --collection."
        )
    preprocessing = schema.properties.get(PREPROCESSING_PROPERTY, "{}") if name.checkpoint else "{}"
    return replace(name, pinned=hub_file_of(schema), preprocessing="" if preprocessing == "{}" else preprocessing)


def hub_file_of(schema: Schema) -> HubFile | None:
    """None for local weights, and for a collection that was begun without recording them."""
    recorded = schema.properties.get(HUB_FILE_PROPERTY)
    return HubFile(**json.loads(recorded)) if recorded else None
