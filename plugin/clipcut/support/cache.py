"""The user's private cache folder. Everything in it can be computed again."""

import hashlib
import json
import logging
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from platformdirs import user_cache_path

from clipcut.errors import InputError
from clipcut.support import files
from clipcut.support.arrays import Floats

DEFAULT_LIMIT_GB = 10
_SMALL_BYTES = 65_536  # a prompt's vectors: not worth a walk over the folder
_SEALED_TIME = 10**9  # every entry gets this modification time, so that any later write shows

logger = logging.getLogger(__name__)


def folder() -> Path:
    # A subfolder, so that eviction and clear() never touch other files under CLIPCUT_CACHE_DIR.
    return Path(os.environ.get("CLIPCUT_CACHE_DIR") or user_cache_path("clipcut")) / "clipcut-entries"


def limit_bytes() -> int:
    value = os.environ.get("CLIPCUT_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(value) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f"CLIPCUT_CACHE_GB must be a number of gigabytes, not {value!r}.") from None


def entry(kind: str, key: object) -> Path:
    """Where the entry for a JSON-serialisable key lies, whether or not it exists."""
    return folder() / f"{kind}-{_digest(key)}"


def seal(path: Path) -> tuple[int, int] | None:
    """Identifies an entry that nothing has changed since it was written. None for any other, or a missing one."""
    with suppress(OSError):
        status = path.stat()
        if status.st_mtime == _SEALED_TIME:
            return status.st_ino, status.st_size
    return None


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path, (time.time(), _SEALED_TIME))


def warn_unwritable(error: Exception) -> None:
    logger.warning("Cannot write to the cache (%s). Set CLIPCUT_CACHE_DIR to a writable folder.", error)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Yield a scratch file that replaces `path` only once it is whole."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.writing(path, durable=False) as file:
        os.chmod(file.name, 0o600)
        yield file
        file.flush()
        if is_large := file.tell() > _SMALL_BYTES:  # the small ones have a checksum
            os.fsync(file.fileno())
        mark_used(Path(file.name))
    if is_large:
        evict()


def array(kind: str, key: object, compute: Callable[[], Floats]) -> Floats:
    """The array stored under a JSON-serialisable key, computed and stored first if it is missing or damaged."""
    digest = _digest(key)
    path = folder() / f"{kind}-{digest[:3]}"  # 4,096 slots, so that years of prompts cannot fill the folder
    try:
        with path.open("rb") as file:
            stored = np.load(file)[digest]  # an .npz file, for its checksum
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
        stored = compute()
        try:
            with writing(path) as out:
                np.savez(out, allow_pickle=False, **{digest: stored})
        except OSError as error:
            warn_unwritable(error)
    else:
        mark_used(path)
    return stored


def size_bytes() -> int:
    return sum(status.st_size for _, status in _entries())


def clear() -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder())


def _digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]


def _entries() -> Iterator[tuple[Path, os.stat_result]]:
    for path in folder().glob("*"):
        with suppress(FileNotFoundError):  # another process evicted it
            yield path, path.stat()


def evict() -> None:
    """Keep the most recently used entries that fit the limit."""
    room = limit_bytes()
    for path, status in sorted(_entries(), key=lambda item: -item[1].st_atime):
        abandoned = path.name.startswith(files.SCRATCH_PREFIX) and time.time() - status.st_ctime > 3600
        if status.st_size <= room and not abandoned:
            room -= status.st_size
        else:
            with suppress(OSError):
                path.unlink()
