"""Lets slow library code report progress without knowing who shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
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


@contextmanager
def step(description: str, total: int | None = None, shown_above: int = 0) -> Iterator[Advance]:
    """A block of work, or as a decorator each call of a function. It yields a function to call with the units done.

    A `total` of at most `shown_above` units is over too soon to be shown.
    """
    reporter, is_long = _reporter.get(), total is None or total > shown_above
    with reporter(description, total) if reporter and is_long else nullcontext(lambda done: None) as advance:
        yield advance
