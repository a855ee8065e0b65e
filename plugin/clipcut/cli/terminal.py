"""Data to standard output; messages and progress to standard error."""

import logging
import mimetypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from clipcut.errors import InputError
from clipcut.support.files import check_writable, write_file
from clipcut.support.paths import from_stored
from clipcut.support.progress import Advance
from clipcut.support.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from clipcut.search.result import SearchResult

_SECONDS_TO_FIRST_LOG_LINE, _SECONDS_BETWEEN_LOG_LINES = 8, 15
_bars: "Progress | None" = None


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(data: bytes, output: Path | None = None) -> None:
    if output:
        write_file(output, data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def check_outputs(*paths: Path | None) -> None:
    """Refuse a mistyped destination before the slow work, not after it."""
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        check_writable(path)


def check_ending(path: Path | None, ending: str) -> None:
    """For a file that has one format. Refuse a name that promises another."""
    promised = path and mimetypes.guess_type(f"name{path.suffix}")[0]
    if promised and promised not in (mimetypes.guess_type(f"name{ending}")[0], "text/plain"):
        raise InputError(f"Cannot write {path}: that file is always {ending[1:].upper()}. End its name in {ending}.")


def warn_if_gone(result: "SearchResult") -> None:
    """Looks at a few of the hits' files, in clipcut's own collections."""
    from clipcut.media.locations import why_gone

    if result.layout.schema.model:
        some = result.fields(result.positions[:: len(result.positions) // 16 + 1], ["path"])
        paths = (from_stored(row["path"]) for row in some if row)
        if gone := next((path for path in paths if os.path.isabs(path) and not os.path.exists(path)), None):
            say(f"Warning: some hits have no file. {why_gone(gone)}")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_own_logs_only() -> None:
    """Other libraries log a traceback for each failure that clipcut goes on to explain in one line."""
    for name in ("", "pymilvus", "pymilvus.milvus_client"):
        logging.getLogger(name).addHandler(logging.NullHandler())
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    logging.captureWarnings(True)
    for name in ("clipcut", "clipcut_ingest"):
        logging.getLogger(name).addHandler(_Messages())
        logging.getLogger(name).setLevel(logging.INFO)


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[Advance]:
    """A bar on a terminal; elsewhere a line now and then."""
    with (_bar if sys.stderr.isatty() else _log_lines)(description, total) as advance:
        yield advance


@contextmanager
def _log_lines(description: str, total: int | None) -> Iterator[Advance]:
    done = due = 0.0
    since: tuple[float, float] | None = None  # the pace is taken from here, so that loading a model does not count

    def advance(units: float) -> None:
        nonlocal done, due, since
        done, now = done + units, monotonic()
        if units and not since:
            since, due = (now, done), now + _SECONDS_TO_FIRST_LOG_LINE
        if since and now > due:
            seconds_left = total and done > since[1] and (total - done) * (now - since[0]) / (done - since[1])
            left = f", {_roughly(seconds_left)} left" if seconds_left else ""
            say(f"{description}: {int(done):,}" + (f" of {total:,}{left}" if total else ""))
            since, due = (now, done), now + _SECONDS_BETWEEN_LOG_LINES

    yield advance


def _roughly(seconds: float) -> str:
    unit, length = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 90 else ("seconds", 1)
    return f"about {max(2, round(seconds / length))} {unit}"


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    global _bars
    bars = _bars = _bars or progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bars.add_task(description, total=total)
    bars.start()
    try:
        yield lambda units: bars.advance(task, units)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()
            _bars = None


def print_labelled(label: str, value: object) -> None:
    print(printable(f"{label:<16} {value}"))
