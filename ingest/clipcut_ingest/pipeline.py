"""`ingest_images`: list, compare, embed, store, prune."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import encoder_for
from clipcut.errors import InputError, ModelError
from clipcut.media.sources import File, Listing, list_sources
from clipcut.store.connection import Client
from clipcut.store.expressions import field_in
from clipcut.store.layout import DIGEST_FIELD
from clipcut.support import progress
from clipcut.support.paths import to_stored
from clipcut.support.placement import placement
from clipcut_ingest.changes import Comparison, Decoding, Job, compare
from clipcut_ingest.embedding import Embedder
from clipcut_ingest.metadata import Metadata
from clipcut_ingest.moves import follow_move, follow_spellings
from clipcut_ingest.pruning import Confirm, Pruning, check_prunable
from clipcut_ingest.recorder import Recorder
from clipcut_ingest.target import Target
from clipcut_ingest.vector_files import VectorFile

_FILES_A_LOOKUP = 8000
_COST_OF_THE_DEFAULT = (
    f"Embedding with {DEFAULT_MODEL}. It finds more than the fast model, and takes about four times as long; a long "
    f"run shows the time left. For the fast model, ingest into a new collection with --model {FAST_MODEL}."
)

logger = logging.getLogger(__name__)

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
) -> IngestReport:
    """Store one row for each new or changed picture, and return what was done. An interrupted call can be repeated.

    Args:
        client, token: A MilvusClient, or a URI and its token.
        collection: Its name. It is made if it does not exist.
        sources: Folders, files and patterns. A missing one is an error.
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

    Raises:
        InputError: An argument or the metadata cannot be used, or no file could be stored.
        ModelError, StoreError: The model cannot be loaded or is not the collection's; or Milvus failed.
    """
    _check_options(fps, bit_depth, shard)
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
        decoding = Decoding(fps, bit_depth, target.lacks_regions if regions or target.has_regions else None)
        embedder = Embedder(
            encoder_for(target.model, where), target.picture_side, bit_depth, bool(decoding.lacks_regions)
        )
        counts = _store(files, listing, vector_files, target, extra, decoding, embedder)
        pruned, spared = (pruning.run(), pruning.spared) if pruning else (0, {})
    return IngestReport(*counts, pruned, listing.skipped, listing.ignored, extra.unmatched, moved, spared)


def _store(
    files: Sequence[File],
    listing: Listing,
    vector_files: Mapping[str, VectorFile],
    target: Target,
    extra: Metadata,
    decoding: Decoding,
    embedder: Embedder,
) -> tuple[int, int, int]:
    """Returns the rows stored, the files unchanged, and the rows whose metadata was updated."""
    recorder, unchanged, updated = Recorder(target, extra, embedder, listing.skipped), 0, 0

    def units(file: File) -> int:
        return vector_files[file.path].rows if file.path in vector_files else 1

    def jobs() -> Iterator[Job]:
        nonlocal unchanged, updated
        for at in range(0, len(files), _FILES_A_LOOKUP):
            some = files[at : at + _FILES_A_LOOKUP]
            compared = compare(some, target, decoding)
            needed, unchanged = compared.jobs, unchanged + len(compared.unchanged)
            updated += _update_fields(compared, target, extra)
            advance(sum(map(units, some)) - sum(units(job.file) for job in needed))
            advance(sum(len(job.stored) for job in needed if job.file.kind == "vectors"))
            yield from needed

    with progress.step("Ingesting", sum(map(units, files))) as advance, closing(embedder.run(jobs())) as items:
        owes_notice = str(target.model) == DEFAULT_MODEL
        share_counted = 0.0  # of the video or archive in hand
        try:
            for item in items:
                is_file_end, kind = item.row is None, item.job.file.kind
                if owes_notice and not is_file_end and not item.failure and kind != "vectors":
                    logger.info(_COST_OF_THE_DEFAULT)
                    owes_notice = False
                recorder.record(item)
                if kind in ("video", "archive"):  # one unit for the whole file
                    advance((1.0 if is_file_end else item.share_done) - share_counted)
                    share_counted = item.share_done
                elif not is_file_end:
                    advance(1)
        finally:
            recorder.close()
    if files and not recorder.has_rows and not unchanged:
        raise _nothing_stored(listing)
    return recorder.stored, unchanged, updated


def _update_fields(compared: Comparison, target: Target, extra: Metadata) -> int:
    """Returns how many rows of unchanged files got other metadata."""
    updated = (
        target.rewrite(field_in("file_id", compared.unchanged), extra.apply) if extra and compared.unchanged else 0
    )
    # Outdated rows too, since they stay if their file proves unreadable. A file of vectors was opened already.
    kept = [job.file.id for job in compared.jobs if job.stored or (job.outdated and job.file.kind != "vectors")]
    if extra and kept:
        target.rewrite(field_in("file_id", kept), extra.apply)
    if compared.vouched_for:  # so that they are not examined again
        target.rewrite(field_in("id", compared.vouched_for), lambda row: extra.apply(row) | {DIGEST_FIELD: ""})
    return updated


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
