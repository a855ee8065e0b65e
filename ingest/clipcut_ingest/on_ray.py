"""Runs an ingest's steps on Ray Data: each actor holds one model, and writes to the server itself.

Ray gives a dead actor's work to another. That one finds which rows are stored, so none is lost or doubled.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from clipcut.errors import ClipcutError, InputError, StoreError, first_line
from clipcut.media.sources import File
from clipcut.store.connection import shown
from clipcut.support import progress
from clipcut_ingest.storing import Settings, Stored, store_files
from clipcut_ingest.target import Target

_PICTURES_A_TASK, _TASKS_AN_ACTOR = 1024, 4
_MOST_CORES_A_GPU = 16  # for decoding


@dataclass(frozen=True)
class Destination:
    uri: str
    collection: str
    model: str
    token: str = field(repr=False)


def store_on_ray(address: str, files: Sequence[File], destination: Destination, settings: Settings) -> Stored:
    with _cluster(address) as ray, progress.step("Ingesting on Ray", len(files)) as advance:
        actors, resources = _actors(ray.cluster_resources(), settings.device)
        tasks = [{"files": pickle.dumps(each)} for each in _tasks(files, actors)]
        if not tasks:
            return Stored()
        dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
        dataset.context.enable_progress_bars = False
        outcomes = dataset.map_batches(
            _Actor,
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(size=min(actors, len(tasks)), max_tasks_in_flight_per_actor=1),
            fn_constructor_args=(destination, settings),
            **resources,
        )
        total = Stored()
        for row in outcomes.iter_rows():
            if isinstance(outcome := pickle.loads(row["outcome"]), ClipcutError):
                raise outcome
            total += outcome
            advance(row["count"])
        return total


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    """A connection that the caller made stays as it is."""
    try:
        import ray
        import ray.data
    except ImportError:
        raise InputError("An ingest on Ray needs Ray Data. Install it with: pip install 'clipcut[ray]'") from None
    with ExitStack() as exits:
        try:
            if not ray.is_initialized():
                ray.init(address, logging_level="ERROR", log_to_driver=False)
                exits.callback(ray.shutdown)
        except (ConnectionError, ValueError) as error:
            raise StoreError(f"Cannot connect to Ray at {shown(address)}: {first_line(error)}") from None
        try:
            yield ray
        except ray.exceptions.RayError as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            raise ClipcutError(f"The ingest on Ray failed: {cause}. What is stored stays; run it again.") from error


def _actors(cluster: dict[str, float], device: str) -> tuple[int, dict[str, float]]:
    """How many there are to be, and what each gets: a GPU if the cluster has any, and else a core."""
    cores, gpus = int(cluster.get("CPU", 0)), 0 if device == "cpu" else int(cluster.get("GPU", 0))
    if gpus:
        return gpus, {"num_gpus": 1, "num_cpus": min(cores // gpus, _MOST_CORES_A_GPU)}
    return max(cores, 1), {"num_cpus": 1}


def _tasks(files: Sequence[File], actors: int) -> Iterator[list[File]]:
    """A file that holds many pictures is a task of its own."""
    yield from ([file] for file in files if file.kind != "picture")
    pictures = [file for file in files if file.kind == "picture"]
    size = min(_PICTURES_A_TASK, len(pictures) // (_TASKS_AN_ACTOR * actors) + 1)
    yield from (pictures[at : at + size] for at in range(0, len(pictures), size))


class _Actor:
    def __init__(self, destination: Destination, settings: Settings) -> None:
        self._destination, self._settings, self._exits = destination, settings, ExitStack()
        self._target: Target | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[Any]]:
        (files,) = map(pickle.loads, batch["files"])
        outcome: Stored | ClipcutError
        try:
            outcome = store_files(files, self._opened(), self._settings)
        except ClipcutError as error:  # as a value, so that the user gets its message and not Ray's traceback
            outcome = error
        return {"outcome": [pickle.dumps(outcome)], "count": [len(files)]}

    def _opened(self) -> Target:
        where = self._destination
        self._target = self._target or Target(where.uri, where.collection, where.token, where.model, self._exits)
        return self._target
