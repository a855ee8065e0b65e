"""Lets slow library code report progress without knowing who shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Reporter = Callable[[str, int | None], AbstractContextManager[Advance]]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def reporting(reporter: Reporter) -> Iterator[None]:
    """Send the steps that this thread starts inside the block to `reporter(description, total)`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def step(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A block of work. It yields a function to call with each number of units done."""
    reporter = _reporter.get()
    return reporter(description, total) if reporter else nullcontext(lambda done: None)
