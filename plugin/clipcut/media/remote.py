"""Files in object storage, or anywhere else that fsspec reaches. Credentials come from the environment alone."""

import io
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from glob import has_magic
from typing import Any, BinaryIO

from clipcut.errors import InputError, first_line

Version = tuple[int, int]
"""A size, and a time in nanoseconds."""

_BLOCK_BYTES = 2**23
_TIMES = ("LastModified", "mtime", "last_modified", "updated", "created")
_TAGS = ("ETag", "etag", "md5Hash")


def check_source(url: str) -> None:
    """A source's address is stored in every row, so it must hold no secret."""
    scheme, _, rest = url.partition("://")
    is_signed = "?" in rest and (scheme.lower().startswith("http") or "=" in rest.partition("?")[2])
    if is_signed or re.match(r"[^/:]*:(?!\d+/).*@", rest):  # a secret key may hold a slash
        raise InputError(
            f"A {scheme}:// source holds a password or a signature, which would be stored in its rows. Give the plain "
            "address, and the credentials in the environment, as with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def listed(url: str) -> tuple[dict[str, Version], bool]:
    """The files at or below an address, or that match it as a pattern; and whether it is a folder's. Raises OSError."""
    with _as_os_errors():
        system, path = _resolved(url := url.rstrip("/"))
        system.invalidate_cache()
        start = url.removesuffix(path) if url.endswith(path) else url.partition("://")[0] + "://"
        found = system.find(path, detail=True)
        if is_pattern := not found and has_magic(path):
            found = system.glob(path, detail=True)
        files = {start + name: _version(facts) for name, facts in found.items() if facts.get("type") == "file"}
        return dict(sorted(files.items())), not is_pattern and url not in files


def version(url: str) -> Version:
    """Raises FileNotFoundError only if the store says that there is no such file, and else any other OSError."""
    with _as_os_errors():
        system, path = _resolved(url)
        system.invalidate_cache()
        return _version(system.info(path))


def opened(url: str, is_small: bool) -> BinaryIO:
    """A small file takes one request. Raises OSError, also when it is read."""
    with _as_os_errors():
        system, path = _resolved(url)
        if is_small:
            return io.BytesIO(system.cat_file(path))
        system.invalidate_cache()
        return io.BufferedReader(_Stream(system.open(path, "rb", block_size=_BLOCK_BYTES)))


def _resolved(url: str) -> tuple[Any, str]:
    import fsspec

    if "::" in url:
        raise OSError("an address may not hold '::', with which fsspec chains file systems")
    return fsspec.url_to_fs(url)


def _version(facts: Mapping[str, Any]) -> Version:
    """A store may count only whole seconds, so the nanoseconds come from the content's tag."""
    time = next((facts[name] for name in _TIMES if facts.get(name)), 0)
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    seconds = time.timestamp() if isinstance(time, datetime) else float(time)
    tag = next((str(facts[name]) for name in _TAGS if facts.get(name)), None)
    fraction = zlib.crc32(tag.encode()) % 10**9 if tag else int(seconds % 1 * 10**9)
    return int(facts.get("size") or 0), int(seconds) * 10**9 + fraction


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Each store's client has its own exceptions. Their messages may quote a signed address."""
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(2, "No such file or directory") from None
    except ImportError as error:
        raise InputError(f"{first_line(error).rstrip('.')}. For s3://, that is: pip install 'clipcut[s3]'") from None
    except Exception as error:
        raise OSError(re.sub(r"(?<=://)\S*@|\?\S*=\S*", "", first_line(error))[:300]) from None


class _Stream(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors():
            return self._file.readinto(buffer)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _as_os_errors():
            return self._file.seek(offset, whence)

    def close(self) -> None:
        self._file.close()
        super().close()
