"""`ingest_images`: list, compare, embed, store, prune, tag."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clipcut.errors import InputError, ModelError
from clipcut.media.sources import Listing, list_sources
from clipcut.store.connection import Client, embedded_path
from clipcut.support.paths import to_stored
from clipcut.support.placement import placement
from clipcut_ingest.metadata import Metadata
from clipcut_ingest.moves import follow_move, follow_spellings
from clipcut_ingest.on_ray import Destination, store_on_ray
from clipcut_ingest.pruning import Confirm, Pruning, check_prunable
from clipcut_ingest.storing import Settings, store_files
from clipcut_ingest.tag_fields import tag_new_rows
from clipcut_ingest.target import Target
from clipcut_ingest.vector_files import VectorFile

Source = str | os.PathLike[str]


@dataclass(frozen=True)
class IngestReport:
    stored: int
    """Rows that are new, or were embedded again."""
    unchanged: int
    """Files that were stored whole already."""
    updated: int
    """Rows of those files whose metadata changed."""
    pruned: int
    skipped: Mapping[str, str]
    """What could not be read, with the reason."""
    ignored: int
    """Files in the folders whose endings mean no picture."""
    unmatched: Sequence[str]
    """Paths in the metadata table that match no file."""
    moved: int = 0
    """Rows that followed their files from `moved_from`."""
    spared: Mapping[str, int] = field(default_factory=dict)
    """The folders whose stored files are all gone, and whose rows were not pruned, with their numbers of rows."""
    tagged: int = 0
    """Rows that got the tags which `write_tags` stored earlier."""


def ingest_images(
    client: "Client | Source",
    collection: str,
    sources: Source | Iterable[Source] = (),
    *,
    listed: Iterable[str] = (),
    token: str = "",
    model: str | None = None,
    regions: bool = False,
    device: str | None = None,
    fps: float | None = None,
    bit_depth: int | None = None,
    metadata: Source | None = None,
    constants: Mapping[str, Any] | None = None,
    types: Mapping[str, str] | None = None,
    shard: tuple[int, int] = (0, 1),
    prune: bool = False,
    confirm: bool | Confirm = False,
    moved_from: Source | None = None,
    reuse_stills: bool = True,
    ray: str | None = None,
) -> IngestReport:
    """Store one row for each new or changed picture, and return what was done. An interrupted call can be repeated.

    Args:
        client, token: A MilvusClient, or a URI and its token.
        collection: Its name. It is made if it does not exist.
        sources: Folders, files and patterns, also as URLs such as s3://bucket/drives. A missing one is an error.
        listed: Further paths, of which a missing one is only skipped.
        model: By default the collection's or, for a new one, the default model.
        regions: Also store vectors for parts of each picture. A collection that has them keeps getting them.
        device: cpu, cuda, cuda:N or mps. By default CLIPCUT_DEVICE, or else a GPU that works, chosen by the shard.
        fps, bit_depth: The frames to take from a second of video, and the bits in use in 16-bit pictures.
        metadata, constants, types: A table to join by path, fields for every row, and some fields' types.
        shard: Take only part i of n of the files.
        prune: Remove the rows of files that are gone from the folders.
        confirm: Whether pruning may empty a whole folder, or a function of the folder and its rows that says so.
        moved_from: Where the one source folder was before.
        reuse_stills: Give a video's frame the vectors of an earlier one, if nothing in it has visibly changed.
        ray: The address of a Ray cluster, or "auto", to do the work. `client` must then be a server's URI.

    Raises:
        InputError: An argument or the metadata cannot be used, or no file could be stored.
        ModelError, StoreError: The model cannot be loaded or is not the collection's; or Milvus failed.
    """
    _check_options(fps, bit_depth, shard)
    if ray is not None and (not isinstance(client, str) or embedded_path(client)):
        raise InputError("An ingest on Ray writes from many processes, so it needs the URI of a Milvus server.")
    where = placement(device, shard[0])
    listing = list_sources([sources] if isinstance(sources, str | os.PathLike) else sources, listed)
    if prune:
        check_prunable(listing)
    if not listing.files:
        raise _nothing_stored(listing)
    with ExitStack() as exits:
        target = Target(client, collection, token, model, exits)
        vector_files = _vector_files(listing, target, is_named=bool(model))
        if regions and len(vector_files) == len(listing.files):
            raise InputError("Regions are made from pictures, and the sources hold only ready-made vectors.")
        extra = Metadata(
            Path(metadata) if metadata else None, constants or {}, types or {}, _paths(listing, vector_files)
        )
        target.give_up_tags(extra.field_names() if target.tags else ())
        if moved := follow_move(os.fspath(moved_from), listing, target) if moved_from else 0:
            target.reopen()
        moved += follow_spellings(listing, target)
        files = [file for file in listing.files.values() if file.id % shard[1] == shard[0]]
        asking = confirm if callable(confirm) else lambda folder, rows: confirm
        pruning = Pruning(listing, target, asking) if prune else None
        settings = Settings(extra, vector_files, regions, fps, bit_depth, reuse_stills, where.device, where.shard)
        if ray is None:
            done = store_files(files, target, settings)
        else:
            done = store_on_ray(
                ray, files, Destination(os.fspath(client), collection, str(target.model), token), settings
            )
        listing.skipped |= done.skipped
        if files and not done.has_rows and not done.unchanged_files:
            raise _nothing_stored(listing)
        pruned, spared = (pruning.run(), pruning.spared) if pruning else (0, {})
        tagged = tag_new_rows(target, shard) if target.tags else 0
    counts = done.rows, done.unchanged_files, done.updated_rows, pruned
    return IngestReport(*counts, listing.skipped, listing.ignored, extra.unmatched, moved, spared, tagged)


def _check_options(fps: float | None, bit_depth: int | None, shard: tuple[int, int]) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"The frames a second must be more than 0, not {fps}.")
    if bit_depth is not None and not 8 <= bit_depth <= 16:
        raise InputError(f"The bit depth must be from 8 to 16, not {bit_depth}.")
    if not 0 <= shard[0] < shard[1]:
        raise InputError(f"There is no shard {shard[0]}/{shard[1]}. Of N shards, the first is 0 and the last N - 1.")


def _vector_files(listing: Listing, target: Target, is_named: bool) -> dict[str, VectorFile]:
    opened = {path: VectorFile.open(file) for path, file in listing.files.items() if file.kind == "vectors"}
    if opened and not is_named:
        raise ModelError("Ready-made vectors do not say which model made them. Name it with --model.")
    expected = target.dimension or target.model.dimension
    for path, each in opened.items():
        expected = expected or each.dimension
        if each.rows and each.dimension != expected:
            raise ModelError(f"{path} has vectors of dimension {each.dimension}, but {target.model} makes {expected}.")
    return opened


def _paths(listing: Listing, vector_files: Mapping[str, VectorFile]) -> Iterator[str]:
    for path in listing.files:
        yield from vector_files[path].paths() if path in vector_files else [to_stored(path)]


def _nothing_stored(listing: Listing) -> InputError:
    if not listing.skipped:
        others = f" ({listing.ignored:,} files have other endings)" if listing.ignored else ""
        return InputError(f"Nothing was stored: the sources hold no images, videos or archives{others}.")
    some = "; ".join(f"{name}: {reason}" for name, reason in list(listing.skipped.items())[:5])
    return InputError(f"Nothing was stored: {len(listing.skipped):,} skipped. {some}")
