"""Times the steps of the search that a thread is running, and lets another thread cancel it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

Timings = dict[str, float]

cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
_timings: ContextVar[Timings | None] = ContextVar("timings", default=None)

logger = logging.getLogger(__name__)


def stop_if_cancelled() -> None:
    if (cancelled := cancellation.get()) and cancelled.is_set():
        raise CancelledError


@contextmanager
def stopwatch() -> Iterator[Timings]:
    """Yields a dict that, after the block, holds the seconds of each `timed` step in it, and their `total`."""
    steps, result = defaultdict[str, float](float), Timings()
    token, started = _timings.set(steps), perf_counter()
    try:
        yield result
    finally:
        _timings.reset(token)
    result.update(steps, total=perf_counter() - started)


@contextmanager
def timed(step: str) -> Iterator[None]:
    """A block, or as a decorator each call of a function. Steps within it count only under their own names."""
    stop_if_cancelled()
    if (timings := _timings.get()) is None:
        yield
        return
    started, counted = perf_counter(), sum(timings.values())
    yield
    seconds = perf_counter() - started - (sum(timings.values()) - counted)
    timings[step] += seconds
    logger.debug("The step %s took %.1f ms.", step, 1000 * seconds)
