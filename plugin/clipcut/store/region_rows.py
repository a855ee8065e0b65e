"""How a picture's regions are stored: as one row of a second collection. docs/formats.md describes it."""

import base64
import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipcut.support.arrays import Floats, Ints

REGION_FIELDS = {"id": "INT64", "boxes": "FLOAT_VECTOR", "vectors": "VARCHAR", "checksum": "INT64", "digest": "VARCHAR"}
REGIONS_A_PICTURE = 15


class RegionBlock(NamedTuple):
    """Some pictures' regions."""

    ids: Ints
    codes: NDArray[np.int8]
    """Their vectors, in any length, shape (pictures, regions, dimension)."""
    boxes: Floats
    """Shape (pictures, regions, 4)."""


def codes_of(vectors: Floats) -> NDArray[np.int8]:
    """Eight bits a value move a cosine by under 0.001, and make fifteen vectors as small as four."""
    return (vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True))).round().astype(np.int8)


def region_row(key: int, digest: str, vectors: Floats, boxes: Floats) -> dict[str, Any]:
    slots = np.arange(REGIONS_A_PICTURE) % len(vectors)  # a picture with fewer repeats them
    codes = codes_of(vectors)[slots].tobytes()
    corners = boxes[slots].astype("<f4").ravel()
    checksum = int.from_bytes(hashlib.sha256(codes + corners.tobytes()).digest()[:8]) >> 1
    return {
        "id": key,
        "boxes": corners,
        "vectors": base64.b64encode(codes).decode(),
        "checksum": checksum,
        "digest": digest,
    }


def region_block(ids: Iterable[int], texts: Iterable[str], corners: Any) -> RegionBlock:
    """From the columns of some rows."""
    keys = np.fromiter(ids, np.int64)
    codes = np.frombuffer(b"".join(map(base64.b64decode, texts)), np.int8)
    shape = (len(keys), REGIONS_A_PICTURE, -1)
    return RegionBlock(keys, codes.reshape(shape), np.asarray(corners, np.float32).reshape(shape))
