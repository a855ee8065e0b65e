"""A collection read through Milvus's API, afresh for each search, and never written to."""

from collections.abc import Sequence

from clipcut.errors import CollectionError
from clipcut.store.catalog import is_loaded, read_schema
from clipcut.store.connection import REQUEST_TIMEOUT, Client, explained, is_lite
from clipcut.store.layout import Layout, check_partitions, layout_of
from clipcut.store.live_keys import all_keys
from clipcut.store.live_rows import LiveRows
from clipcut.store.reader import Reader, read_index


class LiveStore:
    def __init__(self, client: Client, name: str, vector_field: str | None = None, timeout: float = REQUEST_TIMEOUT):
        self._client = client
        self._name = name
        self._vector_field = vector_field
        self._timeout = timeout

    def describe(self) -> Layout:
        return layout_of(read_schema(self._client, self._name, self._timeout), self._vector_field)

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> LiveRows:
        reader = self.reader(filter, partitions)
        return LiveRows(reader, all_keys(reader))

    def partitions(self) -> list[str]:
        with explained(f"list the partitions of {self._name!r}"):
            return list(self._client.list_partitions(self._name, timeout=self._timeout))

    def reader(self, filter: str = "", partitions: Sequence[str] = ()) -> Reader:
        layout, client, timeout = self.describe(), self._client, self._timeout
        if partitions:
            check_partitions(partitions, self.partitions())
        with explained(f"open collection {self._name!r}"):
            lite = is_lite(client, timeout)
            if lite:  # Lite forgets that a collection was loaded whenever it is reopened
                client.load_collection(self._name, timeout=timeout)
            elif not all(is_loaded(client, self._name, timeout, name) for name in partitions or [""]):
                raise CollectionError(
                    f"Collection {self._name!r} is not loaded, and clipcut does not spend a server's memory unasked. "
                    f"Load it with client.load_collection({self._name!r})."
                )
            index = read_index(client, layout, lite, timeout)
        return Reader(client, layout, index, filter, tuple(partitions), timeout)
