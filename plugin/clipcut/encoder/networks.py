"""What a tower needs from a runtime: OpenVINO in `exported/`, or torch in `original/`."""

from collections.abc import Sequence
from typing import Any, Protocol

from clipcut.encoder.names import HubFile
from clipcut.support.arrays import Bools, Floats, Pixels


class ImageNetwork(Protocol):
    description: str
    """Where and how it runs."""
    preprocessing: dict[str, Any]
    hub_file: HubFile | None
    grid: int | None
    """The patches along a side, if the model can pool any window of them."""
    batch_size: int

    def run(self, pixels: Pixels, windows: Bools | None) -> Floats:
        """One batch, on one core or a GPU. It may be called from several threads at once.

        `pixels` has the shape (pictures, height, width, 3). A model with a `grid` takes `windows`, which say for each
        window which patches it has. The vectors have the shape (pictures, windows or 1, dimension).
        """


class TextNetwork(Protocol):
    description: str
    context_length: int

    def count_tokens(self, text: str) -> int:
        """With those that mark the start and the end."""

    def run(self, texts: Sequence[str]) -> Floats:
        """Shape (texts, dimension). One thread at a time may call it."""
