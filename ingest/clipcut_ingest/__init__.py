"""The ingest pipeline: files to pictures to vectors to Milvus."""

from clipcut_ingest.pipeline import IngestReport, ingest_images

__all__ = ["IngestReport", "ingest_images"]
