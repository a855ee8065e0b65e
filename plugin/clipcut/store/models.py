"""Which model a collection's vectors belong to."""

from clipcut.encoder import ModelName, parse_model
from clipcut.errors import ModelError
from clipcut.store.layout import Schema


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
    return name
