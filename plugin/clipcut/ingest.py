"""Ingest and stored tags. No other module imports the ingest package, which builds on the layers below."""

from clipcut_ingest import ingest_images, write_tags

__all__ = ["ingest_images", "write_tags"]
