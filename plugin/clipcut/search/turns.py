"""Lets any number of searches be asked for at once, while only a few hold memory."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from clipcut.support import running
from clipcut.support.threads import cores

_FEWEST_TURNS, _MOST_TURNS = 4, 8  # even on one core, several searches can wait for a server
_THREADS = 64  # more than the turns, so that waiting searches can share a call to their encoder
_SECONDS_BETWEEN_CHECKS = 0.1

_Result = TypeVar("_Result")


class Turns:
    def __init__(self) -> None:
        self._free = threading.Semaphore(min(max(cores(), _FEWEST_TURNS), _MOST_TURNS))
        # Not the event loop's own threads: the application needs those, even to look up a host.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="clipcut-search")

    @contextmanager
    def one(self) -> Iterator[None]:
        with running.timed("wait"):
            while not self._free.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
                running.stop_if_cancelled()
        try:
            yield
        finally:
            self._free.release()

    def meanwhile(self, work: Callable[[], object]) -> None:
        """Start work whose result is cached. Any error is dropped, since it recurs where the result is needed."""
        threading.Thread(target=_quietly, args=[work], name="clipcut-early").start()

    async def in_thread(self, work: Callable[[], _Result]) -> _Result:
        """If the caller is cancelled, the work stops at its next check."""
        import asyncio

        context, cancelled = contextvars.copy_context(), threading.Event()
        context.run(running.cancellation.set, cancelled)
        try:
            return await asyncio.wrap_future(self._threads.submit(context.run, work))
        finally:
            cancelled.set()


def _quietly(work: Callable[[], object]) -> None:
    with suppress(Exception):
        work()
