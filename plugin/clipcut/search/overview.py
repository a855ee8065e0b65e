"""What a collection holds, from a sample of its rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from clipcut.cutoff.kinds import clusters_of, copies_and_oddness, describing
from clipcut.cutoff.ranking import SourceByRange
from clipcut.defaults import DUPLICATE_DISTANCE
from clipcut.encoder.words import everyday_words
from clipcut.media.locations import picture_fields
from clipcut.search.query.encoders import Encoders
from clipcut.store.protocol import Key, Rows, read_vectors
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints
from clipcut.support.text import as_json_values

SAMPLE_ROWS = 5000
_SHOWN_ROWS, _SHOWN_SETS, _ODDEST_ROWS = 8, 8, 16
_PROBES, _PROBES_A_PASS = 256, 64


@dataclass(frozen=True)
class Example:
    """A row, with the `fields` that say where its picture is."""

    id: Key
    fields: dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """Some similar rows: the `words` that set them apart, their `share` of the sample, and typical `examples`."""

    words: list[str]
    share: float
    examples: list[Example]


@dataclass(frozen=True)
class Duplicates:
    """A set of `count` sampled rows that are near-copies of the first of its `examples`."""

    count: int
    examples: list[Example]


@dataclass(frozen=True)
class Overview:
    """What `sampled` of the `total` rows hold. Without a model, there are no words."""

    collection: str
    filter: str
    total: int
    sampled: int
    words: list[str]
    """Those that fit the average row best."""
    kinds: list[Kind]
    duplicate_share: float
    """The rows that repeat another one, as a share."""
    duplicates_among: int
    """How many rows were looked through for that. On a server it is the sample, so the true share may be higher."""
    duplicates: list[Duplicates]
    """The largest sets."""
    oddest: list[Example]
    """The rows that are farthest from their nearest others."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints. Each example has its fields beside `id` and `id_str`."""

        def flat(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            found = dict(pairs)
            return found["fields"] | {"id": found["id"], "id_str": str(found["id"])} if "fields" in found else found

        return as_json_values(asdict(self, dict_factory=flat))


def _duplicate_share(rows: SourceByRange, sample: Floats) -> float:
    """A sample holds few whole pairs, so some of its rows are compared with all. Of n copies, n - 1 are repeats."""
    probes = sample[:: -(-len(sample) // _PROBES)]
    parts = (probes[at : at + _PROBES_A_PASS] for at in range(0, len(probes), _PROBES_A_PASS))
    copies = [(rows.distances_up_to(part, DUPLICATE_DISTANCE) <= DUPLICATE_DISTANCE).sum(axis=1) for part in parts]
    return float(np.mean(1 - 1 / np.concatenate(copies).clip(1)))


@progress.step("Looking at a sample")
def overview_of(rows: Rows, total: int, encoders: Encoders, filter: str) -> Overview:
    """`rows` are all `total` rows, or a uniform sample of them."""
    drawn = np.random.default_rng(0).permutation(len(rows.keys))[:SAMPLE_ROWS]
    positions = np.argsort(rows.keys)[np.sort(drawn)]
    vectors = read_vectors(rows, positions, "An overview")
    positions, vectors = positions[usable := np.isfinite(vectors[:, 0])], vectors[usable]
    name = rows.layout.schema.name
    if not len(vectors):
        return Overview(name, filter, total, 0, [], [], 0.0, 0, [], [])
    vocabulary = encoders.vocabulary() if encoders.can_read_text else None

    def examples(sampled: Ints) -> list[Example]:
        return list(map(Example, rows.keys[positions[sampled]].tolist(), picture_fields(rows, positions[sampled])))

    def spelt(indices: Sequence[int]) -> list[str]:
        return [everyday_words()[at] for at in indices]

    def typical(ranked: Ints) -> list[Example]:
        """From all over the more typical half, since the very first are often copies of each other."""
        return examples(ranked[:: max(1, len(ranked) // (2 * _SHOWN_ROWS))][:_SHOWN_ROWS])

    sets, oddness = copies_and_oddness(vectors, DUPLICATE_DISTANCE)
    share, among = sum(len(each) - 1 for each in sets) / len(vectors), len(vectors)
    if total > SAMPLE_ROWS and isinstance(rows, SourceByRange) and not rows.is_remote:
        share, among = max(share, _duplicate_share(rows, vectors)), total
    return Overview(
        collection=name,
        filter=filter,
        total=total,
        sampled=len(vectors),
        words=spelt(describing(vectors.mean(axis=0), vocabulary)) if vocabulary else [],
        kinds=[
            Kind(spelt(each.words), len(each.rows) / len(vectors), typical(each.rows))
            for each in clusters_of(vectors, vocabulary)
        ],
        duplicate_share=share,
        duplicates_among=among,
        duplicates=[Duplicates(len(each), examples(each[:_SHOWN_ROWS])) for each in sets[:_SHOWN_SETS]],
        oddest=examples(np.argsort(-oddness, kind="stable")[: min(_ODDEST_ROWS, len(vectors) // 5)]),
    )
