"""What a check needs from any model."""

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image


class Component:
    """Its answers are cached under `identity`, unless that is None."""

    name: str
    identity: object = None
    is_pinned = False
    """Whether the identity covers all that can change an answer. If not, cached answers are spot-checked."""
    is_versioned = True
    """Whether the identity names the model's weights. If not, cached answers serve only to resume their run."""
    batch_size = 1
    labels: Sequence[str] | None = None
    broader: Mapping[str, str] = {}
    """Labels that count as a broader class, when a requirement names that."""

    def prepare(self, image: Image.Image) -> Any:
        """Called from several threads."""
        return image

    def predict(self, batch: list[Any]) -> Sequence[Any]:
        raise NotImplementedError
