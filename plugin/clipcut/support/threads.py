"""Work on all cores, in order, with a bounded amount in flight."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def cores() -> int:
    """OMP_NUM_THREADS is how schedulers tell a job its share of a machine."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(asked) if asked.isdigit() else 32, allowed))


def in_order(
    function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int | None = None, waits: bool = True
) -> Generator[_Result, None, None]:
    """`map` on threads, by default one a core. Unlike an executor's, it reads `items` only as results are taken.

    Close it to stop early. It then `waits` for the calls that have begun.
    """
    in_flight: deque[Future[_Result]] = deque()
    workers = workers or cores()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="clipcut")
    try:
        for item in items:
            in_flight.append(pool.submit(function, item))
            while in_flight and (len(in_flight) > 2 * workers or in_flight[0].done()):
                yield in_flight.popleft().result()
        while in_flight:
            yield in_flight.popleft().result()
    finally:
        pool.shutdown(waits, cancel_futures=True)
