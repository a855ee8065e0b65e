"""What a collection's index means for reading it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from clipcut.store.connection import Client, is_lite_version
from clipcut.store.layout import Layout

EXACT_TYPES = ("FLAT", "IVF_FLAT", "HNSW")

# From an index without the vectors, an older server reads its files and can delete them (milvus-io/milvus#30651).
_READS_FILES_SAFELY = (2, 3, 10)


@dataclass(frozen=True)
class Index:
    type: str = "FLAT"
    metric: str = "COSINE"
    exhaustive: Mapping[str, int] = field(default_factory=dict)
    """Search parameters that make the index look at every row."""
    gives_vectors: bool = True


def read_index(client: Client, layout: Layout, version: str, timeout: float) -> Index:
    for name in client.list_indexes(layout.schema.name, layout.vector.name, timeout=timeout):
        index = client.describe_index(layout.schema.name, name, timeout=timeout)
        if index["field_name"] == layout.vector.name:
            index = {**index, **index.get("params", {})}
            kind, metric = index["index_type"], index["metric_type"]
            exhaustive = {"nprobe": int(index.get("nlist", 128))} if "IVF" in kind or kind == "SCANN" else {}
            holds_vectors = (
                kind in (*EXACT_TYPES, "AUTOINDEX")
                or (kind == "DISKANN" and metric != "IP")
                or (kind == "SCANN" and str(index.get("with_raw_data", True)).lower() == "true")
            )
            return Index(kind, metric, exhaustive, holds_vectors or reads_files_safely(version))
    return Index()


def reads_files_safely(version: str) -> bool:
    """`version` is as "v2.5.4" or "Zilliz Cloud Vector Database(Compatible with Milvus 2.6)". Any other is unsafe."""
    found = re.search(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    return is_lite_version(version) or bool(found and tuple(map(int, found.groups("0"))) >= _READS_FILES_SAFELY)
