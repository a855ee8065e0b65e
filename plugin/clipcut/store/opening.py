"""Chooses how a collection is read."""

import os
from contextlib import ExitStack, suppress
from functools import cache

from clipcut.store.catalog import CollectionInfo, collection_info, collection_names, drop_collection
from clipcut.store.connection import REQUEST_TIMEOUT, Client, check_readable, connect_until, connected, embedded_path
from clipcut.store.layout import USUAL_FIELDS, ChosenFields
from clipcut.store.lite.files import LiteFiles, UnreadableFiles, collection_names_in
from clipcut.store.lite.store import EmbeddedStore, embedded_home, forget_copies
from clipcut.store.local.cached import forget
from clipcut.store.server.store import LiveStore, regions_entry


def store_of_client(
    client: Client, name: str, chosen: ChosenFields = USUAL_FIELDS, timeout: float = REQUEST_TIMEOUT
) -> EmbeddedStore | LiveStore:
    live = LiveStore(client, name, chosen, timeout)
    home = embedded_home(client)
    return EmbeddedStore(*home, name, chosen, lambda: live) if home else live


def store_at(
    uri: str | os.PathLike[str],
    token: str,
    name: str,
    exits: ExitStack,
    chosen: ChosenFields = USUAL_FIELDS,
    timeout: float = REQUEST_TIMEOUT,
) -> EmbeddedStore | LiveStore:
    """`exits` closes any connection. An embedded database seldom needs one, which saves seconds."""

    @cache
    def live() -> LiveStore:
        return LiveStore(connect_until(exits, os.fspath(uri), token), name, chosen, timeout)

    path = embedded_path(os.fspath(uri))
    return EmbeddedStore(path, "", name, chosen, live) if path else live()


def infos_at(uri: str, token: str, name: str | None = None) -> list[CollectionInfo]:
    """Of one collection or of all. An embedded database is read from its files, since its engine loads every row."""
    if path := embedded_path(uri):
        check_readable(path)
        with suppress(UnreadableFiles):
            found = [LiteFiles.find(path, "", each) for each in (collection_names_in(path) if name is None else [name])]
            return [CollectionInfo(moment.schema, moment.count()) for moment in map(LiteFiles.moment, found)]
    with connected(uri, token) as client:
        return [collection_info(client, each) for each in (collection_names(client) if name is None else [name])]


def drop_at(uri: str, token: str, name: str) -> None:
    """Delete a collection, and the cached copies of it."""
    if path := embedded_path(uri):
        forget_copies(path, "", name)
    with connected(uri, token) as client:
        forget(regions_entry(LiveStore(client, name).place))
        drop_collection(client, name)
