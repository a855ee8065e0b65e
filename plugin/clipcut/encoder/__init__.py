"""All that knows CLIP. torch is imported only when a vector is not in the cache."""

from clipcut.encoder.encoder import PHOTO_TEMPLATE, Encoder, encoder_for
from clipcut.encoder.names import ModelName, parse_model

__all__ = ["PHOTO_TEMPLATE", "Encoder", "ModelName", "encoder_for", "parse_model"]
