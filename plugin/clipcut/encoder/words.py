"""Everyday words, which show what a model makes of an arbitrary prompt."""

from functools import cache
from pathlib import Path

import numpy as np

from clipcut.support.arrays import Floats, unit

TEMPLATES = ("{}", "a photo of a {}.", "a photo with a {} in it.")
FOLDER = Path(__file__).parent / "vocabulary"


@cache
def everyday_words() -> list[str]:
    return (FOLDER / "words.txt").read_text(encoding="utf-8").strip().replace("\n", ", ").split(", ")


def vocabulary_texts() -> list[str]:
    """Each word takes one template in turn, which costs a third of what all three would."""
    return [TEMPLATES[at % len(TEMPLATES)].format(word) for at, word in enumerate(everyday_words())]


def shipped_file(identity: str) -> Path:
    return FOLDER / f"{identity.replace('/', '_')}.npy"


def shipped_vectors(identity: str) -> Floats | None:
    """The texts' vectors, for a model whose vectors come with the package. benchmarks/embed_words.py writes them."""
    path = shipped_file(identity)
    return unit(np.load(path).astype(np.float32)) if path in FOLDER.iterdir() else None
