"""Joins the matching frames of each video into stretches of time. docs/methods.md explains the rules."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from clipcut.errors import InputError
from clipcut.media.locations import Location, picture_fields
from clipcut.search.scan import Scan
from clipcut.store.protocol import RowReader
from clipcut.support import progress
from clipcut.support.arrays import Bools, Floats, Ints

_ROWS_A_READ = 65_536
_BRIEF_SECONDS = 1.0  # a lone frame that stands for less than this is a flicker, however well it matches

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Event:
    """A stretch of the video at `path`, from `start` to `end` seconds.

    `frames` counts its matching frames, and `distance` is the nearest one's.
    """

    path: str
    start: float
    end: float
    frames: int
    distance: float


@dataclass(frozen=True)
class _Frames:
    """One video's sampled frames, in order of time."""

    positions: Ints
    times: Floats
    seconds_a_frame: float


def find_events(scan: Scan, rows: RowReader, matching: Bools, labels: Mapping[int, bool], gap: float) -> list[Event]:
    if not isinstance(gap, Real) or not 0 <= gap < math.inf:
        raise InputError(f"The gap must be 0 seconds or more, not {gap!r}.")
    if not matching.any():
        return []
    if scan.approximation:
        raise InputError("Events need the frames beside the hits, which an approximate search does not read.")
    usual_hit, may_join = float(np.median(scan.distances[matching])), scan.allowed.copy()
    may_join[list(labels)] = False
    events, flickers, in_videos = [], 0, 0
    for path, frames in sorted(_videos(rows, matching).items()):
        distances, is_hit = scan.distances[frames.positions], matching[frames.positions]
        others, in_videos = distances[~is_hit & np.isfinite(distances)], in_videos + int(is_hit.sum())
        halfway = (usual_hit + float(np.median(others))) / 2 if len(others) else -np.inf
        is_near = is_hit | (may_join[frames.positions] & (distances <= halfway))
        for stretch in _stretches(frames, is_hit, is_near, gap):
            first, last, hits = stretch[0], stretch[-1], stretch[is_hit[stretch]]
            is_weak = frames.seconds_a_frame < _BRIEF_SECONDS or distances[first] > usual_hit
            if first == last and len(others) and is_weak and not labels.get(int(frames.positions[first])):
                flickers += 1
                continue
            end = round(float(frames.times[last]) + frames.seconds_a_frame, 6)
            events.append(Event(path, float(frames.times[first]), end, len(hits), float(distances[hits].min())))
    if flickers:
        logger.info("Lone frames left out of the events as flicker: %s.", f"{flickers:,}")
    if stills := int(matching.sum()) - in_videos:
        logger.info("Hits that are not frames of a video, and so in no event: %s.", f"{stills:,}")
    return events


def _stretches(frames: _Frames, is_hit: Bools, is_near: Bools, gap: float) -> Iterator[Ints]:
    """Indices of frames: the runs of near frames that hold a hit, joined across short gaps."""

    def split(indices: Ints, seconds: float) -> list[Ints]:
        pauses = np.diff(frames.times[indices]) - frames.seconds_a_frame
        return np.split(indices, np.flatnonzero(pauses > max(seconds, frames.seconds_a_frame / 2) + 1e-3) + 1)

    runs = [run for run in split(np.flatnonzero(is_near), 0) if is_hit[run].any()]
    yield from split(np.concatenate(runs), gap)


def _videos(rows: RowReader, matching: Bools) -> dict[str, _Frames]:
    """Those with a hit. Their other frames are needed too, so every row's place is read."""
    found: dict[str, list[tuple[float, int]]] = defaultdict(list)
    rates: dict[str, float] = {}
    more = ["fps"] if rows.layout.schema.model else []
    with progress.step("Finding events", len(matching), shown_above=_ROWS_A_READ) as advance:
        for start in range(0, len(matching), _ROWS_A_READ):
            some = np.arange(start, min(start + _ROWS_A_READ, len(matching)))
            for position, fields in zip(some.tolist(), picture_fields(rows, some, more), strict=True):
                has_time = isinstance(fields.get("time"), int | float) and fields.get("path")
                if has_time and (location := Location.of(fields)).time is not None:
                    found[location.path].append((location.time, position))
                    rates[location.path] = fields.get("fps", 0)
            advance(len(some))
    videos = {}
    for path, frames in found.items():
        times, positions = map(np.array, zip(*sorted(frames), strict=True))
        if matching[positions].any():
            steps = np.diff(times)
            step = 1 / rates[path] if rates[path] else float(np.median(steps)) if len(steps) else 1.0
            videos[path] = _Frames(positions, times, step)
    return videos
