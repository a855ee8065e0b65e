"""`clipcut.ingest_images`. No other module imports the ingest package, which builds on the layers below."""

from clipcut_ingest import ingest_images

__all__ = ["ingest_images"]
