"""Runs an exported tower."""

import json
import queue
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clipcut.encoder.exported.runtime import compiled
from clipcut.encoder.names import HubFile
from clipcut.support.arrays import Bools, Floats, Pixels
from clipcut.support.threads import cores

NETWORK, FACTS, TOKEN_TABLE = "network.xml", "facts.json", "token_table.npy"


def facts_in(folder: Path) -> dict[str, Any]:
    return json.loads((folder / FACTS).read_bytes())


def hub_file_in(facts: dict[str, Any]) -> HubFile | None:
    return HubFile(**facts["hub_file"]) if facts["hub_file"] else None


class ExportedImages:
    batch_size = 8

    def __init__(self, folder: Path) -> None:
        facts = facts_in(folder)
        self.description = f"cpu, in {facts['precision']}, by OpenVINO"
        self.preprocessing, self.grid, self.hub_file = facts["preprocessing"], facts["grid"], hub_file_in(facts)
        network = compiled(folder / NETWORK, streams=cores(), threads=cores())
        self._idle = queue.LifoQueue[Any]()
        for _ in range(cores()):
            self._idle.put(network.create_infer_request())

    def run(self, pixels: Pixels, windows: Bools | None) -> Floats:
        request = self._idle.get()
        try:
            return request.infer([pixels] if windows is None else [pixels, windows])[0]
        finally:
            self._idle.put(request)


class ExportedTexts:
    """The table of token vectors is most of a multilingual model. It is mapped, so only a prompt's rows are read."""

    description = "cpu, in float32, by OpenVINO"

    def __init__(self, folder: Path) -> None:
        from clipcut.encoder.exported.tokens import Tokens

        facts = facts_in(folder)
        self.context_length, self._padding, self._is_causal = (
            facts["context_length"],
            facts["padding"],
            facts["is_causal"],
        )
        self._tokens, self._table = Tokens(folder, facts["cleaning"]), np.load(folder / TOKEN_TABLE, mmap_mode="r")
        self._request = compiled(folder / NETWORK, streams=1, threads=cores()).create_infer_request()

    def count_tokens(self, text: str) -> int:
        return len(self._tokens.of([text])[0])

    def padded_tokens(self, texts: Sequence[str]) -> Any:
        """A text that is too long keeps its last token, which marks the end."""
        rows = [[*row[:-1][: self.context_length - 1], *row[-1:]] for row in self._tokens.of(texts)]
        length = max(map(len, rows)) if self._is_causal else self.context_length
        return np.array([row + [self._padding] * (length - len(row)) for row in rows], np.int64)

    def run(self, texts: Sequence[str]) -> Floats:
        tokens = self.padded_tokens(texts)
        return self._request.infer([tokens, self._table[tokens]])[0]
