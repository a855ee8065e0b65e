"""Opening Milvus, and turning its failures into one-line errors."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clipcut.defaults import DEFAULT_URI
from clipcut.errors import MissingError, StoreError, first_line
from clipcut.support import progress

CONNECT_TIMEOUT = 5.0
REQUEST_TIMEOUT = 30.0  # without one, pymilvus retries for over three minutes

Client = Any  # pymilvus.MilvusClient, which takes a second to import


def shown(uri: str) -> str:
    """The URI without any credentials in it."""
    return uri if embedded_path(uri) else re.sub(r"\?.*", "", re.sub(r"^(\w+://)?.*@", r"\1", uri))


def embedded_path(uri: str) -> Path | None:
    """The folder of the Milvus Lite database that `uri` names, if it names one."""
    trimmed = uri.rstrip("/")  # shells complete a folder's name with a slash
    return Path(os.path.abspath(os.path.expanduser(trimmed))) if trimmed.endswith(".db") and "://" not in uri else None


def connect(uri: str = DEFAULT_URI, token: str = "", *, create: bool = False) -> Client:
    """A MilvusClient. An embedded database that does not exist is an error unless `create` is set."""
    uri = os.fspath(uri)
    if path := embedded_path(uri):
        if create and not path.exists():
            path.mkdir(parents=True, exist_ok=True)
        check_embedded(path)
        if not os.access(path, os.W_OK):
            raise StoreError(f"The database {path} is read-only. Milvus Lite needs to write there: copy it.")
    elif not uri.startswith(("http://", "https://", "tcp://", "unix:")):
        raise StoreError(f"Cannot use {shown(uri)!r} as a URI. Give http://HOST:PORT, or a path that ends in .db.")
    from pymilvus import MilvusClient, MilvusException

    try:
        return MilvusClient(str(path or uri), token=token, timeout=CONNECT_TIMEOUT)
    except (MilvusException, ValueError) as error:
        if path:
            check_embedded(path)  # another process may just have taken it
            raise StoreError(f"Milvus Lite cannot open {path}. Check its permissions and free space.") from error
        # pymilvus's own message may quote the URI's credentials.
        refused = "UNAUTHENTICATED" in str(error.__cause__)
        cause = "it refused the token" if refused else "check the address, the token, and that the server runs"
        raise StoreError(f"Cannot connect to Milvus at {shown(uri)}: {cause}.") from None


@contextmanager
def connected(uri: str, token: str, *, create: bool = False) -> Iterator[Client]:
    """A client for the block. An embedded database that this opens is released afterwards, for other processes."""
    path = embedded_path(uri)
    is_ours = path and path not in embedded_servers().values()
    client = connect(uri, token, create=create)
    try:
        yield client
    finally:
        client.close()
        if is_ours:  # closing the client does not free Lite's lock
            from milvus_lite.server_manager import server_manager_instance

            with progress.step("Saving the database"):
                server_manager_instance.release_server(str(path))


def check_embedded(path: Path) -> None:
    if not path.exists():
        raise MissingError(f"There is no database at {path}. Make it with `clipcut ingest`, or name one with --uri.")
    if not path.is_dir():
        raise StoreError(f"{path} is a file. Milvus Lite 3 keeps a database as a folder, and cannot open Lite 2's.")
    if path not in embedded_servers().values() and _is_locked(path):
        raise StoreError(
            f"The database {path} is in use by another process. Stop that process, or share a Milvus server."
        )


def embedded_servers() -> dict[int, Path]:
    """The Milvus Lite databases that this process holds, by port."""
    module = sys.modules.get("milvus_lite.server_manager")
    servers = getattr(getattr(module, "server_manager_instance", None), "_servers", {})
    return {entry[-1]: Path(path) for path, entry in list(servers.items())}


def _is_locked(path: Path) -> bool:
    if sys.platform == "win32" or not (path / "LOCK").exists():
        return False
    import fcntl

    with (path / "LOCK").open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_lite(client: Client, timeout: float = REQUEST_TIMEOUT) -> bool:
    return client.get_server_version(timeout=timeout).startswith("milvus_lite")


@contextmanager
def milvus_errors(action: str) -> Iterator[None]:
    """Raise Milvus's failures as StoreError. `action` completes "Milvus could not ..."."""
    import grpc
    from pymilvus import MilvusException

    try:
        yield
    except MilvusException as error:
        lost = "Retry timeout" in error.message or "Retry run out" in error.message
        cause = "the server stopped answering." if lost else first_line(Exception(error.message))
        cause = "the connection is closed." if "create connection first" in cause else cause
        raise StoreError(f"Milvus could not {action}: {cause}") from error
    except grpc.RpcError as error:
        raise StoreError(f"Milvus could not {action}: {first_line(Exception(error.details()))}") from error
    except ValueError as error:
        if "closed channel" not in str(error):  # pymilvus closes the channel under other threads to reconnect
            raise
        raise StoreError(f"Milvus could not {action}: the connection was lost or closed.") from error
