"""Lets slow library code report progress without knowing who shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

Advance = Callable[[float], None]
Reporter = Callable[[str, int | None], AbstractContextManager[Advance]]

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def reporting(reporter: Reporter) -> Iterator[None]:
    """Send the steps that this thread starts inside the block to `reporter(description, total)`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def shown(description: str) -> Callable[[Callable[_Given, _Result]], Callable[_Given, _Result]]:
    """Make each call of a function one step."""

    def decorate(function: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
        @wraps(function)
        def in_a_step(*arguments: _Given.args, **options: _Given.kwargs) -> _Result:
            with step(description):
                return function(*arguments, **options)

        return in_a_step

    return decorate


def step(description: str, total: int | None = None, units_in_a_blink: int = 0) -> AbstractContextManager[Advance]:
    """A block of work. It yields a function to call with each number of units done. A blink's worth is not shown."""
    reporter, is_long = _reporter.get(), total is None or total > units_in_a_blink
    return reporter(description, total) if reporter and is_long else nullcontext(lambda done: None)
