"""Runs a component once on each original and copy, or takes its answer from an earlier run."""

import json
import logging
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import astuple
from itertools import islice
from typing import Any

from PIL import Image

from clipcut.errors import ClipcutError, ComponentError, InputError, first_line
from clipcut.reliability.components.component import Component
from clipcut.reliability.degradation.pool import Copy, Degrader, DrawnImage, Pool, cache_about_copies
from clipcut.reliability.inputs.detections import Detection, agree, parse
from clipcut.support import progress
from clipcut.support.threads import in_order

Found = dict[Copy, list[Detection]]

_SPOT_CHECKS = 32
_PIXELS_A_JOB = 16_000_000

logger = logging.getLogger(__name__)


def predict_all(pool: Pool, component: Component, task: str, min_score: float, fresh: bool) -> Found:
    """Detections under `min_score` are cached, but not returned."""
    owners = pool.owners()

    def run(description: str, copies: Sequence[Copy]) -> Iterator[tuple[Copy, list[Detection]]]:
        for copy, output in run_component(description, copies, owners, component):
            try:
                detections = parse(output, task, owners[copy].size)
            except InputError as error:
                where = owners[copy].original.location
                raise ComponentError(f"Cannot read what {component.name} gave for {where}: {error}") from None
            yield copy, detections

    def kept(detections: Iterable[Detection]) -> list[Detection]:
        return [each for each in detections if each.score >= min_score]

    this_run = None if component.is_versioned else list(owners)
    with closing(
        cache_about_copies("predictions", component.identity and [component.identity, task, this_run])
    ) as cached:
        saved = () if fresh else ((copy, cached.get(copy)) for copy in owners)
        found = {copy: kept(Detection(*row) for row in json.loads(rows)) for copy, rows in saved if rows}
        if found and not component.is_pinned:
            some = list(found)[:: max(4, math.ceil(len(found) / _SPOT_CHECKS))]
            if not all(agree(found[copy], kept(now)) for copy, now in run("Testing the cache", some)):
                logger.info("%s now answers differently, so its cached predictions were dropped.", component.name)
                found, fresh = {}, True
        if fresh:
            cached.clear()
        if found:
            logger.info("Resuming with %s of %s predictions from the cache.", f"{len(found):,}", f"{len(owners):,}")
        for copy, detections in run(f"Running {component.name}", [copy for copy in owners if copy not in found]):
            cached.put(copy, json.dumps(list(map(astuple, detections))).encode())
            found[copy] = kept(detections)
        if not component.is_versioned:  # its weights may be others by the next run
            cached.clear()
    return found


def run_component(
    description: str, copies: Sequence[Copy], owners: dict[Copy, DrawnImage], component: Component
) -> Iterator[tuple[Copy, Any]]:
    with (
        progress.step(description, len(copies)) as advance,
        closing(render_copies(copies, owners, component.prepare)) as ready,
    ):
        while batch := dict(islice(ready, component.batch_size)):
            try:
                outputs = component.predict(list(batch.values()))
            except ClipcutError:
                raise
            except Exception as error:  # the user's code
                where = owners[next(iter(batch))].original.location
                cause = f"{type(error).__name__}: {first_line(error)}"
                raise ComponentError(f"{component.name} failed on {where} or a copy of it: {cause}") from error
            yield from zip(batch, outputs, strict=True)
            advance(len(batch))


def render_copies(
    copies: Sequence[Copy], owners: dict[Copy, DrawnImage], finish: Callable[[Image.Image], Any]
) -> Generator[tuple[Copy, Any], None, None]:
    """Each copy's picture through `finish`, made on all cores."""
    jobs: list[list[Copy]] = []
    for copy in copies:
        if jobs and jobs[-1][0].digest == copy.digest and len(jobs[-1]) * math.prod(owners[copy].size) < _PIXELS_A_JOB:
            jobs[-1].append(copy)
        else:
            jobs.append([copy])

    def make(job: list[Copy]) -> list[tuple[Copy, Any]]:
        degrader = Degrader(owners[job[0]].original, job[0].digest)
        return [(copy, finish(Image.fromarray(degrader.make(copy.scale, copy.parameters)))) for copy in job]

    with closing(in_order(make, jobs)) as done:
        for each in done:
            yield from each
