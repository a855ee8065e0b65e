"""Opening Milvus, and turning its failures into one-line errors."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from clipcut.defaults import DEFAULT_URI
from clipcut.errors import MissingError, StoreError, first_line
from clipcut.support import progress

CONNECT_TIMEOUT = 5.0
REQUEST_TIMEOUT = 30.0  # without one, pymilvus retries for over three minutes
# Lite takes pymilvus's keep-alive pings for abuse, and drops the connection with a message on the terminal.
_NO_PINGS = {"grpc_options": {"grpc.keepalive_time_ms": 2**31 - 1}}

Client = Any  # pymilvus.MilvusClient, which takes a second to import

_KNOWN_FAILURES = {  # pymilvus retries both a rate limit and a lost server, so the first must be told apart first
    r"rate ?limit": "the server's rate limit did not let the request through in time. Try again, or raise the limit.",
    r"Retry timeout|Retry run out": "the server stopped answering.",
    r"create connection first": "the connection is closed.",
    r"permission den": "this user lacks a privilege ({said}).",
}


class Refusal(StoreError):
    """Milvus answered a request, and will not do it as it stands."""

    cause = ""

    @property
    def is_about_size(self) -> bool:
        return bool(re.search(r"maxOutputSize|larger than max|too large", self.cause))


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

    if path and sys.platform == "darwin":
        _keep_faiss_out_of_lite()
    try:
        return MilvusClient(str(path or uri), token=token, timeout=CONNECT_TIMEOUT, **(_NO_PINGS if path else {}))
    except (MilvusException, ValueError) as error:
        if path:
            check_embedded(path)  # another process may just have taken it
            raise StoreError(f"Milvus Lite cannot open {path}. Check its permissions and free space.") from error
        # pymilvus's own message may quote the URI's credentials.
        refused = "UNAUTHENTICATED" in str(error.__cause__)
        cause = "it refused the token" if refused else "check the address, the token, and that the server runs"
        raise StoreError(f"Cannot connect to Milvus at {shown(uri)}: {cause}.") from None


def _keep_faiss_out_of_lite() -> None:
    """On macOS, faiss and torch each bring an OpenMP library, and the two crash a process (pytorch/pytorch#149201).

    Lite needs faiss only for indexes that clipcut neither makes nor reads, and takes it as optional.
    """
    if "faiss" not in sys.modules:
        sys.modules["faiss"] = None  # type: ignore[assignment]  # makes the import fail
        try:
            import milvus_lite.index.factory  # noqa: F401
        finally:
            del sys.modules["faiss"]


@contextmanager
def connected(uri: str, token: str, *, create: bool = False) -> Iterator[Client]:
    """A client for the block."""
    with ExitStack() as exits:
        yield connect_until(exits, uri, token, create=create)


def connect_until(exits: ExitStack, uri: str, token: str, *, create: bool = False) -> Client:
    """A client that `exits` closes. An embedded database that this opens is then released, for other processes.

    Unlike a generator's clean-up, callbacks do not run when `exits` is merely dropped, and results may outlive it.
    """
    path = embedded_path(uri)
    is_ours = path not in embedded_servers().values()
    client = connect(uri, token, create=create)
    if path and is_ours:
        exits.callback(_release, path)
    exits.callback(client.close)
    return client


def _release(path: Path) -> None:
    """Closing the client does not free Lite's lock."""
    from milvus_lite.server_manager import server_manager_instance

    with progress.step("Saving the database"):
        server_manager_instance.release_server(str(path))


def check_embedded(path: Path) -> None:
    """Whether Milvus Lite can open the database in this process."""
    _check_exists(path)
    if path not in embedded_servers().values() and _is_locked(path):
        raise StoreError(
            f"The database {path} is in use by another process. Stop that process, or share a Milvus server."
        )


def check_readable(path: Path) -> None:
    """Whether its files can be read. On Windows, a reader would make another process's flush fail."""
    if sys.platform == "win32":
        check_embedded(path)
    else:
        _check_exists(path)


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise MissingError(f"There is no database at {path}. Make it with `clipcut ingest`, or name one with --uri.")
    if not path.is_dir():
        raise StoreError(f"{path} is a file. Milvus Lite 3 keeps a database as a folder, and cannot open Lite 2's.")


def embedded_servers() -> dict[int, Path]:
    """The Milvus Lite databases that this process holds, by port."""
    module = sys.modules.get("milvus_lite.server_manager")
    servers = getattr(getattr(module, "server_manager_instance", None), "_servers", {})
    return {entry[-1]: Path(path) for path, entry in list(servers.items())}


def _is_locked(path: Path) -> bool:
    """Tries the lock that Lite takes, and lets go at once."""
    if not (path / "LOCK").exists():
        return False
    with (path / "LOCK").open("rb") as lock:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(lock.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def is_lite(client: Client, timeout: float = REQUEST_TIMEOUT) -> bool:
    return is_lite_version(client.get_server_version(timeout=timeout))


def is_lite_version(version: str) -> bool:
    return version.startswith("milvus_lite")


@contextmanager
def milvus_errors(action: str) -> Iterator[None]:
    """Raise Milvus's failures as StoreError. `action` completes "Milvus could not ..."."""
    import grpc
    from pymilvus import MilvusException

    try:
        yield
    except MilvusException as error:
        raise _failure(action, error.message, was_refused=True) from error
    except grpc.RpcError as error:
        was_refused = error.code() in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.INVALID_ARGUMENT)
        raise _failure(action, error.details(), was_refused) from error
    except ValueError as error:
        if "closed channel" not in str(error):  # pymilvus closes the channel under other threads to reconnect
            raise
        raise StoreError(f"Milvus could not {action}: the connection was lost or closed.") from error


def _failure(action: str, message: str, was_refused: bool) -> StoreError:
    said = first_line(Exception(message))
    for pattern, cause in _KNOWN_FAILURES.items():
        if re.search(pattern, message, re.IGNORECASE):
            return StoreError(f"Milvus could not {action}: {cause.format(said=said.rstrip('.'))}")
    if not was_refused:
        return StoreError(f"Milvus could not {action}: {said}")
    refusal = Refusal(f"Milvus could not {action}: {said}")
    refusal.cause = said
    return refusal
