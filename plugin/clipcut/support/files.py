"""Writes files so that a failure or a kill leaves the old file or the new one, never a part."""

import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from clipcut.errors import InputError

SCRATCH_PREFIX = ".partial-"
_UNFINISHED = ".clipcut-unfinished.json"


@contextmanager
def writing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a scratch file that replaces `path`, with its permissions, once the block has ended without an error.

    Without `durable`, a power cut can still damage the file. That saves time where the file can be made again.
    """
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    scratch = target.with_name(SCRATCH_PREFIX + secrets.token_hex(8))
    try:
        with scratch.open("x+b") as file:
            with suppress(OSError):  # there is no old file, or the disk has no permissions
                shutil.copymode(target, scratch)
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a pipe, a device or a name such as /dev/stdout, which can be written to but not replaced."""
    names_a_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return names_a_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def check_writable(path: Path) -> None:
    """For a file or folder that may not exist yet."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
    is_replaced = nearest.is_file() and not is_stream(nearest)
    for place in (nearest, nearest.resolve().parent) if is_replaced else (nearest,):
        if not os.access(place, os.W_OK):
            raise InputError(f"Cannot write {path}: {place} is read-only. Choose another place.")


@contextmanager
def filling(folder: Path, names: Collection[str], index: str) -> Iterator[None]:
    """For a block that writes the new files `names` into `folder`, and last of all the file `index` that lists them.

    Half a set would pass for a whole one. So the files are removed after an error or, after a kill, by the next
    `clear_unfinished`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    write_file(folder / _UNFINISHED, json.dumps({"index": index, "files": list(names)}).encode())
    try:
        yield
    finally:
        clear_unfinished(folder)


def clear_unfinished(folder: Path) -> None:
    """Remove what an interrupted `filling` wrote into the folder, and nothing else."""
    root = folder.resolve()
    if not (root / _UNFINISHED).is_file():
        return
    plan = json.loads((root / _UNFINISHED).read_bytes())
    if not (root / plan["index"]).exists():
        paths = [root / name for name in plan["files"]]
        inside = {parent for parent in {path.parent for path in paths} if parent.resolve().is_relative_to(root)}
        for path in [*(path for path in paths if path.parent in inside), *root.glob(f"{SCRATCH_PREFIX}*")]:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
        for parent in sorted(inside - {root}, reverse=True):
            with suppress(OSError):  # it holds other files
                parent.rmdir()
    (root / _UNFINISHED).unlink()
