"""Embeds image files and stores them."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clipcut import progress
from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import encoder_for, parse_model
from clipcut.errors import InputError, PictureError
from clipcut.models import model_for
from clipcut.paths import to_stored
from clipcut.pictures import open_picture
from clipcut.store.connection import Client
from clipcut.store.writer import Writer, check_collection_name

_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
_BATCH = 32


@dataclass(frozen=True)
class IngestReport:
    stored: int
    skipped: dict[str, str]


def ingest_images(
    client: Client, collection: str, sources: Sequence[str | Path], *, model: str | None = None
) -> IngestReport:
    check_collection_name(collection)
    files = sorted(
        {
            file
            for source in (Path(each).resolve() for each in sources)
            for file in (source.rglob("*") if source.is_dir() else [source])
            if file.suffix.lower() in _ENDINGS
        }
    )
    writer = Writer(client, collection)
    schema = writer.existing()
    name = (schema and model_for(schema, model)) or parse_model(model or DEFAULT_MODEL)
    tower, stored, skipped = encoder_for(name).image_tower, 0, {}
    with progress.step("Embedding", len(files)) as advance:
        for at in range(0, len(files), _BATCH):
            rows, prepared = [], []
            for file in files[at : at + _BATCH]:
                advance(1)
                try:
                    image = open_picture(file)
                except PictureError as error:
                    skipped[str(file)] = str(error)
                    continue
                key, status = int.from_bytes(hashlib.sha256(os.fsencode(file)).digest()[:8]) >> 1, file.stat()
                place = {"id": key, "file_id": key, "path": to_stored(str(file)), "folder": to_stored(str(file.parent))}
                size = {"width": image.width, "height": image.height}
                rows.append(place | size | {"size": status.st_size, "mtime_ns": status.st_mtime_ns})
                prepared.append(tower.prepare(image))
            if rows:
                vectors = tower.encode(prepared)
                schema = schema or writer.create(vectors.shape[1], str(name), name.identity, tower.preprocessing)
                writer.put([row | {"vector": vector} for row, vector in zip(rows, vectors, strict=True)])
                stored += len(rows)
    if not stored:
        raise InputError("No picture could be read from the sources.")
    return IngestReport(stored, skipped)
