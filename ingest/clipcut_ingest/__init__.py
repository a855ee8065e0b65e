"""The ingest pipeline: files to pictures to vectors to Milvus."""

from clipcut_ingest.pipeline import IngestReport, ingest_images
from clipcut_ingest.tag_fields import write_tags

__all__ = ["IngestReport", "ingest_images", "write_tags"]
