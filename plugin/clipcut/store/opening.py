"""Chooses how a collection is read."""

import os

from clipcut.store.connection import Client, connect, embedded_path
from clipcut.store.lite.store import EmbeddedStore, embedded_home
from clipcut.store.protocol import Store
from clipcut.store.server.store import LiveStore


def store_of_client(client: Client, name: str, vector_field: str | None, timeout: float) -> Store:
    live = LiveStore(client, name, vector_field, timeout)
    home = embedded_home(client)
    return EmbeddedStore(*home, name, vector_field, lambda: live) if home else live


def store_at(uri: str | os.PathLike[str], token: str, name: str, vector_field: str | None, timeout: float) -> Store:
    """For an embedded database this starts no engine, which saves seconds and leaves its files as they are."""

    def live() -> LiveStore:
        return LiveStore(connect(os.fspath(uri), token), name, vector_field, timeout)

    path = embedded_path(os.fspath(uri))
    return EmbeddedStore(path, "", name, vector_field, live) if path else live()
