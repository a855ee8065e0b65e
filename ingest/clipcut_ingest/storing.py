"""Compares some files with their rows, and embeds and stores those that need it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import encoder_for
from clipcut.media.bit_depths import UsualDepths
from clipcut.media.sources import File
from clipcut.store.expressions import field_in
from clipcut.store.layout import DIGEST_FIELD
from clipcut.support import progress
from clipcut.support.placement import placement
from clipcut_ingest.changes import Comparison, Decoding, Job, compare
from clipcut_ingest.embedding import Embedder
from clipcut_ingest.metadata import Metadata
from clipcut_ingest.recorder import Recorder
from clipcut_ingest.target import Target
from clipcut_ingest.vector_files import VectorFile

_FILES_A_LOOKUP = 8000
_COST_OF_THE_DEFAULT = (
    f"Embedding with {DEFAULT_MODEL}. It finds more than the fast model, and takes three to four times as long. "
    f"For the fast model, ingest into a new collection with --model {FAST_MODEL}."
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """As `ingest_images` takes them. They can be sent to another machine."""

    metadata: Metadata
    vector_files: Mapping[str, VectorFile]
    regions: bool
    fps: float | None
    bit_depth: int | None
    reuse_stills: bool
    device: str
    shard: int


@dataclass(frozen=True)
class Stored:
    rows: int = 0
    unchanged_files: int = 0
    updated_rows: int = 0
    has_rows: bool = False
    skipped: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "Stored") -> "Stored":
        return Stored(
            self.rows + other.rows,
            self.unchanged_files + other.unchanged_files,
            self.updated_rows + other.updated_rows,
            self.has_rows or other.has_rows,
            {**self.skipped, **other.skipped} if other.skipped else self.skipped,
        )


def store_files(files: Sequence[File], target: Target, settings: Settings) -> Stored:
    extra, vector_files, with_regions = settings.metadata, settings.vector_files, settings.regions or target.has_regions
    decoding = Decoding(settings.fps, settings.bit_depth, target.lacks_regions if with_regions else None)
    encoder = encoder_for(target.model, placement(settings.device, settings.shard))
    embedder = Embedder(
        encoder, target.picture_side, settings.bit_depth, UsualDepths(files), with_regions, settings.reuse_stills
    )
    recorder, unchanged, updated = Recorder(target, extra, embedder, skipped := dict[str, str]()), 0, 0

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
    return Stored(recorder.stored, unchanged, updated, recorder.has_rows, skipped)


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
