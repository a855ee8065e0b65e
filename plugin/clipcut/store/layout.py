"""What a collection looks like, and what it records about its vectors."""

import difflib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clipcut.errors import CollectionError, InputError, MissingError

FORMAT_VERSION = 1
FORMAT_PROPERTY = "clipcut.format"
MODEL_PROPERTY = "clipcut.model"
IDENTITY_PROPERTY = "clipcut.model_identity"
PREPROCESSING_PROPERTY = "clipcut.preprocessing"
HUB_FILE_PROPERTY = "clipcut.hub_file"
TAGS_PROPERTY = "clipcut.tags"
REGIONS_FORMAT_PROPERTY, REGIONS_FORMAT_VERSION = "clipcut.regions_format", 1
REGIONS_MODEL_PROPERTY = "clipcut.regions_model_identity"
DIGEST_FIELD = "_digest"  # no metadata can have this name

_READABLE_VECTORS = ("FLOAT_VECTOR", "FLOAT16_VECTOR")


@dataclass(frozen=True)
class Field:
    """`type` and `element_type` are names from pymilvus's DataType."""

    name: str
    type: str
    is_key: bool = False
    dimension: int | None = None
    element_type: str | None = None
    is_partition_key: bool = False

    @property
    def is_vector(self) -> bool:
        return self.type.endswith("VECTOR")


@dataclass(frozen=True)
class Schema:
    name: str
    fields: tuple[Field, ...]
    dynamic: bool = False
    properties: Mapping[str, str] = field(default_factory=dict)

    @property
    def key(self) -> Field:
        return next(each for each in self.fields if each.is_key)

    @property
    def scalars(self) -> tuple[Field, ...]:
        return tuple(each for each in self.fields if not each.is_vector)

    @property
    def model(self) -> str | None:
        return self.properties.get(MODEL_PROPERTY)

    @property
    def model_identity(self) -> str | None:
        return self.properties.get(IDENTITY_PROPERTY, self.model)

    @property
    def tags(self) -> dict[str, Any]:
        """The fields that `clipcut tag` wrote, each with its prompt or its group's members."""
        return json.loads(self.properties.get(TAGS_PROPERTY, "{}"))

    def has_field(self, name: str) -> bool:
        return self.dynamic or any(each.name == name for each in self.scalars)

    def check_fields(self, names: Sequence[str]) -> None:
        for name in names:
            if any(each.name == name and each.is_vector for each in self.fields):
                raise InputError(f"{name!r} is a vector field. Only scalar fields can be returned with hits.")
            if name != "*" and not self.has_field(name):
                known = ", ".join(each.name for each in self.scalars)
                raise InputError(f"Collection {self.name!r} has no field {name!r}. It has: {known}.")

    def check_format(self) -> None:
        version = self.properties.get(FORMAT_PROPERTY, str(FORMAT_VERSION))
        if version != str(FORMAT_VERSION):
            raise CollectionError(
                f"Collection {self.name!r} has format {version}, and this release reads format {FORMAT_VERSION}. "
                "Upgrade clipcut."
            )


@dataclass(frozen=True)
class Layout:
    """A schema, the one vector field of it that is searched, and the field that names a row's file."""

    schema: Schema
    vector: Field
    path_field: str = "path"

    @property
    def dimension(self) -> int:
        assert self.vector.dimension
        return self.vector.dimension


@dataclass(frozen=True)
class ChosenFields:
    """The names that a user gave. None leaves the choice to `layout_of`."""

    vector: str | None = None
    path: str | None = None


USUAL_FIELDS = ChosenFields()


def layout_of(schema: Schema, chosen: ChosenFields) -> Layout:
    schema.check_format()
    if chosen.path is not None:
        _check_path_field(schema, chosen.path)
    return Layout(schema, _vector_field(schema, chosen.vector), chosen.path or "path")


def _check_path_field(schema: Schema, name: str) -> None:
    kinds = [each.type for each in schema.fields if each.name == name]
    if name.strip() in ("", "*") or not (kinds == ["VARCHAR"] or (schema.dynamic and not kinds)):
        texts = ", ".join(each.name for each in schema.fields if each.type == "VARCHAR") or "none"
        raise InputError(f"Collection {schema.name!r} has no text field {name!r} for paths. Its text fields: {texts}.")


def _vector_field(schema: Schema, vector_field: str | None) -> Field:
    vectors = {each.name: each for each in schema.fields if each.is_vector}
    dense = [name for name, each in vectors.items() if each.type in _READABLE_VECTORS]
    if vector_field is None:
        candidates = dense or list(vectors)
        if len(candidates) != 1:
            raise CollectionError(
                f"Collection {schema.name!r} has {len(candidates)} vector fields ({', '.join(candidates)}). "
                "Say which to search with vector_field= or --vector-field."
            )
        vector_field = candidates[0]
    if vector_field not in vectors:
        raise CollectionError(
            f"Collection {schema.name!r} has no vector field {vector_field!r}. It has: {', '.join(vectors)}."
        )
    if vector_field not in dense:
        raise CollectionError(
            f"Field {vector_field!r} of collection {schema.name!r} is a {vectors[vector_field].type.lower()}. "
            "clipcut searches dense float32 and float16 vectors only."
        )
    return vectors[vector_field]


def schema_from_description(description: Mapping[str, Any]) -> Schema:
    """Read the answer of `MilvusClient.describe_collection`."""
    fields = tuple(map(_field_from_description, description["fields"]))
    name, dynamic = description["collection_name"], description["enable_dynamic_field"]
    return Schema(name, fields, dynamic, dict(description["properties"]))


def _field_from_description(field: Mapping[str, Any]) -> Field:
    element_type = field["element_type"].name if "element_type" in field else None
    if element_type == "STRUCT":  # its values are lists of dicts, so a copy can hold them as it holds JSON
        return Field(field["name"], "JSON")
    dimension = int(field["params"]["dim"]) if "dim" in field["params"] else None
    is_key, is_partition_key = field.get("is_primary", False), field.get("is_partition_key", False)
    return Field(field["name"], field["type"].name, is_key, dimension, element_type, is_partition_key)


def regions_name(collection: str) -> str:
    return f"{collection}__regions"


def check_regions(regions: Schema, model_identity: str | None) -> None:
    version = regions.properties.get(REGIONS_FORMAT_PROPERTY)
    if version is None:
        raise CollectionError(f"clipcut needs the name {regions.name!r} for regions, and did not make that collection.")
    if version != str(REGIONS_FORMAT_VERSION):
        raise CollectionError(f"Collection {regions.name!r} has regions of format {version}. Upgrade clipcut.")
    if regions.properties.get(REGIONS_MODEL_PROPERTY) != model_identity:
        raise CollectionError(
            f"Collection {regions.name!r} holds regions of another model. Remove it with `clipcut drop {regions.name}`."
        )


def missing_collection(name: str, existing: Sequence[str]) -> MissingError:
    if close := difflib.get_close_matches(name, existing, n=1):
        remedy = f"Did you mean {close[0]!r}?"
    elif existing:
        remedy = f"Choose one with --collection: {', '.join(sorted(existing)[:10])}."
    else:
        remedy = "Make it with `clipcut ingest`."
    return MissingError(f"There is no collection {name!r}. {remedy}")


def check_partitions(wanted: Sequence[str], existing: Sequence[str]) -> None:
    for name in wanted:
        if name not in existing:
            raise InputError(f"There is no partition {name!r}. There are: {', '.join(existing)}.")
