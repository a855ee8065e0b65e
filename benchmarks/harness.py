"""What the speed benchmarks share: timing, peak memory, and generated collections."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

from clipcut.defaults import DEFAULT_MODEL

SCRATCH = Path(os.environ.get("CLIPCUT_BENCH_DIR") or Path(tempfile.gettempdir()) / f"clipcut-bench-{os.getuid()}")
SERVER = os.environ.get("CLIPCUT_TEST_URI")
CLIPCUT = [sys.executable, "-m", "clipcut"]
WEATHER_WORDS = ("fog", "snow", "rain", "night")

SCRATCH.mkdir(exist_ok=True)
os.environ["CLIPCUT_CACHE_DIR"] = str(SCRATCH / "cache")
os.environ["CLIPCUT_DATA_DIR"] = str(SCRATCH / "data")


def new_prompts():
    """Prompts that match a fifth of the generated rows, and that no cache has seen."""
    while True:
        for word in WEATHER_WORDS:
            yield word + " " * (time.time_ns() // 1000 % 9000)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_time(work, repeats=5):
    return statistics.median(timed(work) for _ in range(repeats))


def process(*command, ok=(0,), **options):
    """Seconds, peak resident megabytes and output of a new process."""
    with tempfile.NamedTemporaryFile("r") as peak:
        # Through a small parent: a child's peak counts the memory of the process that forked it.
        parent = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[2:]);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w')); sys.exit(code)"
        )
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", parent, peak.name, *map(str, command)],
            capture_output=True,
            text=True,
            **options,
        )
        seconds = time.perf_counter() - start
        if done.returncode not in ok:
            sys.exit(f"{command} failed:\n{done.stderr}")
        return seconds, int(peak.read()) / (2**20 if sys.platform == "darwin" else 1024), done.stdout


def report(case, ours, peer=None, megabytes=None):
    beside = f"peer {peer:8.3f} s  {peer / ours:5.1f}x" if peer else ""
    print(f"{case:<58}{ours:9.3f} s  {f'{megabytes:6.0f} MB' if megabytes else '':<11}{beside}", flush=True)


@cache
def scene_vectors():
    from clipcut.demo.scenes import WEATHERS, draw_scene
    from clipcut.encoder import encoder_for, parse_model

    if not (path := SCRATCH / "scenes.npy").exists():
        tower = encoder_for(parse_model(DEFAULT_MODEL)).image_tower
        np.save(
            path, [tower.encode([tower.prepare(draw_scene(weather, n)) for n in range(40)]) for weather in WEATHERS]
        )
    return np.load(path)


def generated_vectors(rows, seed=0):
    """Draws from a Gaussian fitted to the real model's vectors of each demo weather. Row n has weather n % 5."""
    random, result = np.random.default_rng(seed), np.empty((rows, 512), np.float32)
    for weather, own in enumerate(scene_vectors()):
        mixes = random.standard_normal((len(result[weather::5]), len(own)), np.float32) / len(own) ** 0.5
        result[weather::5] = own.mean(axis=0) + mixes @ (own - own.mean(axis=0))
    return result / np.linalg.norm(result, axis=1, keepdims=True)


def collection(uri, rows):
    """The name of a flushed FLAT collection with shuffled integer keys and paths, made on first use."""
    name = f"clipcut_bench_{rows}"
    process(sys.executable, __file__, uri, name, rows)
    return name


def _fill(uri, name, rows):
    from pymilvus import DataType, MilvusClient

    client = MilvusClient(uri)
    if client.has_collection(name) and client.list_indexes(name):
        return
    client.drop_collection(name)
    schema = client.create_schema().add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=512).add_field("path", DataType.VARCHAR, max_length=99)
    client.create_collection(name, schema=schema)
    keys = np.random.default_rng(0).permutation(rows * 10)[:rows].tolist()
    for at in range(0, rows, 5000):
        block = zip(keys[at : at + 5000], generated_vectors(5000, seed=at), strict=False)
        client.insert(name, [{"id": key, "vector": vector, "path": f"/frames/{key}.jpg"} for key, vector in block])
    client.flush(name)
    index = client.prepare_index_params()
    index.add_index("vector", index_type="FLAT", metric_type="COSINE")
    client.create_index(name, index)
    client.load_collection(name)


if __name__ == "__main__":
    _fill(sys.argv[1], sys.argv[2], int(sys.argv[3]))
