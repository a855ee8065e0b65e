"""All that knows CLIP. A runtime is imported only when a vector is not in the cache."""

from clipcut.encoder.encoder import Encoder, encoder_for
from clipcut.encoder.names import ModelName, parse_model
from clipcut.encoder.words import TEMPLATES

__all__ = ["TEMPLATES", "Encoder", "ModelName", "encoder_for", "parse_model"]
