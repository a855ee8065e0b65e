"""A cutoff in a file, to apply to other rows. docs/formats.md describes it."""

import json
import math
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, get_args

import numpy as np

from clipcut.cutoff.result import Status
from clipcut.errors import InputError, first_line
from clipcut.search.scan import Role, Scan
from clipcut.store.models import hub_file_of
from clipcut.support.arrays import Floats, unit
from clipcut.support.files import write_file
from clipcut.support.tables import check_format

FORMAT, VERSION = "clipcut.cutoff", 2
MAX_FILE_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class SavedTerm:
    role: Role
    prompt: str | None
    method: str
    threshold: float
    vector: Floats = field(repr=False)
    status: Status = "ok"
    """That of the search in which the threshold was found."""
    on_regions: bool = False

    @classmethod
    def from_document(cls, term: Any) -> "SavedTerm":
        role, threshold, vector = term["role"], float(term["threshold"]), np.array(term["vector"], np.float32)
        status = term.get("status", "ok")
        is_direction = vector.ndim == 1 and len(vector) and np.isfinite(unit(vector)).all()
        is_known = role in get_args(Role) and status in get_args(Status)
        if not is_known or not math.isfinite(threshold) or not is_direction:
            raise ValueError("a term's role, status, threshold or vector is not valid")
        return cls(role, term["prompt"], term["method"], threshold, vector, status, term.get("on_regions") is True)


@dataclass(frozen=True)
class SavedCutoff:
    """Give it to `Searcher.search` in place of a query. It holds no labels, filter or thinning."""

    model: str | None
    model_identity: str | None
    terms: tuple[SavedTerm, ...]
    """The query itself comes first."""
    weights_sha256: str | None = None
    """Of a hub model, where the collection records which version it has."""

    @classmethod
    def of(cls, result: Scan) -> "SavedCutoff":
        """The cutoffs of all terms of `result`."""
        terms = tuple(
            SavedTerm(
                term.role,
                term.prompt,
                cutoff.method,
                cutoff.threshold,
                np.asarray(cutoff.vector),
                cutoff.status,
                cutoff.on_regions,
            )
            for term, cutoff in ((term, term.cutoff) for term in result.all_terms)
        )
        weights = hub_file_of(result.layout.schema)
        return cls(result.model, result.model_identity, terms, weights.sha256 if weights else None)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "SavedCutoff":
        """The cutoff in the file `path`. Raises InputError if that is damaged or too new, and OSError if unreadable."""
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        try:
            if len(data) > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES // 2**20} MB")
            return cls._from_document(json.loads(data))
        except KeyError as error:
            raise InputError(f"Cannot read the cutoff {path}: it has no {error}.") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"Cannot read the cutoff {path}: {first_line(error).rstrip('.')}.") from None

    @classmethod
    def _from_document(cls, document: Any) -> "SavedCutoff":
        check_format(document, FORMAT, VERSION)
        terms = tuple(map(SavedTerm.from_document, document["terms"]))
        if [at for at, term in enumerate(terms) if term.role == "query"] != [0]:
            raise ValueError("its first term, and only that, must be the query")
        return cls(document["model"], document["model_identity"], terms, document.get("weights_sha256"))

    def document(self) -> dict[str, Any]:
        """What `save` writes as JSON."""
        terms = [vars(term) | {"vector": term.vector.tolist()} for term in self.terms]
        version = VERSION if any(term.on_regions for term in self.terms) else 1  # version 1 knows no regions
        return {"format": FORMAT, "version": version, **vars(self), "terms": terms}

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to the file `path`. Raises OSError, and leaves any earlier file as it was, if that fails."""
        write_file(path, f"{json.dumps(self.document())}\n".encode())
