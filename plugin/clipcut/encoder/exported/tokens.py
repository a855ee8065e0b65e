"""A model's tokenizer without open_clip, torch or transformers.

Loading SigLIP2's 580,000 merges takes over a second. Byte-pair encoding can only ever use those that join to a part of
the text, so they are kept in SQLite, and a small tokenizer is built for the texts in hand.
"""

import html
import json
import sqlite3
import string
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

_WITHOUT_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))

CLEANINGS: dict[str, Callable[[str], str]] = {
    "whitespace": str,
    "lower": str.lower,
    "canonicalize": lambda text: text.translate(_WITHOUT_PUNCTUATION).lower(),
}
"""As open_clip names them."""


def cleaned(text: str, cleaning: str) -> str:
    if not (text.isascii() and text.isprintable()) or "&" in text:  # ftfy changes no other, and is slow to import
        import ftfy

        text = html.unescape(html.unescape(ftfy.fix_text(text)))
    return " ".join(CLEANINGS[cleaning](text).split())


def write_tokenizer(description: dict[str, Any], folder: Path) -> None:
    """`description` is in the JSON format of the `tokenizers` package."""
    model = description["model"]
    if model["type"] == "BPE" and not model.get("continuing_subword_prefix"):
        with closing(sqlite3.connect(folder / "tokens.sqlite")) as database, database:
            database.execute("CREATE TABLE tokens (token TEXT PRIMARY KEY, id INTEGER) WITHOUT ROWID")
            database.execute(
                "CREATE TABLE merges (token TEXT, rank INTEGER, left TEXT, PRIMARY KEY (token, rank)) WITHOUT ROWID"
            )
            database.executemany("INSERT INTO tokens VALUES (?, ?)", model["vocab"].items())
            merges = sorted((left + right, rank, left) for rank, (left, right) in enumerate(model["merges"]))
            database.executemany("INSERT INTO merges VALUES (?, ?, ?)", merges)
        always = {model.get("unk_token"), *(each["content"] for each in description["added_tokens"])}
        always |= {f"<0x{byte:02X}>" for byte in range(256)}
        vocabulary = {token: id for token, id in model["vocab"].items() if token in always}
        longest = max(map(len, model["vocab"]))
        description = description | {"model": model | {"vocab": vocabulary, "merges": []}, "longest_token": longest}
    (folder / "tokenizer.json").write_text(json.dumps(description | {"padding": None, "truncation": None}))


class Tokens:
    """For one thread at a time."""

    def __init__(self, folder: Path, cleaning: str) -> None:
        self._description, self._cleaning = json.loads((folder / "tokenizer.json").read_bytes()), cleaning
        self._longest = self._description.pop("longest_token", None)
        self._base = Tokenizer.from_str(json.dumps(self._description))
        if self._longest:
            address = f"{(folder / 'tokens.sqlite').absolute().as_uri()}?immutable=1"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)

    def of(self, texts: Sequence[str]) -> list[list[int]]:
        """With the tokens that mark each text's start and end."""
        texts = [cleaned(text, self._cleaning) for text in texts]
        tokenizer = self._for(texts) if self._longest else self._base
        return [tokenizer.encode(text).ids for text in texts]

    def _for(self, texts: Sequence[str]) -> Tokenizer:
        base, model = self._base, self._description["model"]
        normalised = [base.normalizer.normalize_str(text) if base.normalizer else text for text in texts]
        if base.pre_tokenizer:
            normalised = [piece for text in normalised for piece, _ in base.pre_tokenizer.pre_tokenize_str(text)]
        parts = {
            piece[start : start + length] + ending
            for piece in set(normalised)
            for start in range(len(piece))
            for length in range(1, min(self._longest, len(piece) - start) + 1)
            for ending in {"", model.get("end_of_word_suffix") or ""}
        }
        among = "token IN (SELECT value FROM json_each(?))", [json.dumps([part for part in parts if "\0" not in part])]
        vocabulary = dict(self._database.execute(f"SELECT token, id FROM tokens WHERE {among[0]}", among[1]))
        found = self._database.execute(f"SELECT token, left FROM merges WHERE {among[0]} ORDER BY rank", among[1])
        merges = [[left, token[len(left) :]] for token, left in found]
        own = {
            "vocab": model["vocab"] | vocabulary,
            "merges": [each for each in merges if set(each) <= vocabulary.keys()],
        }
        return Tokenizer.from_str(json.dumps(self._description | {"model": model | own}))
