"""Times one case, and prints its row: seconds, peak memory, the longest wait without a progress bar, and the peer."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from clipcut.support import progress

SCRATCH = Path(os.environ.get("CLIPCUT_BENCH_DIR") or Path(tempfile.gettempdir()) / f"clipcut-bench-{os.getuid()}")
SERVER = os.environ.get("CLIPCUT_TEST_URI")
CLIPCUT = [sys.executable, "-m", "clipcut"]
HERE = Path(__file__).resolve().parent

_ONLY = re.compile(os.environ.get("ONLY", ""))
_ENOUGH_SECONDS, _MOST_REPEATS = 10, 7
# A small parent, since a child's peak counts the memory of the process that forked it.
_PARENT = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[2:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w')); sys.exit(code)"
)

SCRATCH.mkdir(exist_ok=True)
os.environ["CLIPCUT_CACHE_DIR"] = str(SCRATCH / "cache")
os.environ["CLIPCUT_DATA_DIR"] = str(SCRATCH / "data")


def wanted(case):
    return bool(_ONLY.search(case))


def report(case, seconds, megabytes=None, silent=None, peer=None):
    memory, wait = f"{megabytes:6.0f} MB" if megabytes else "", f"{silent:5.1f} s silent" if (silent or 0) > 1 else ""
    beside = f"peer {peer:8.3f} s {peer / seconds:6.1f}x" if peer else ""
    print(f"{case:<62}{seconds:9.3f} s {memory:<10}{wait:<15}{beside}".rstrip(), flush=True)


def call(case, work, peer=None, repeat=False):
    """Time a Python call. With `repeat`, the median of as many runs as fit in a few seconds."""
    if not wanted(case):
        return
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux: forget this process's earlier peak
    seconds, silent = _median(lambda: _watched(work), repeat)
    report(case, seconds, _peak_megabytes(), silent, peer and peer())


def command(case, *arguments, peer=None, repeat=False, **options):
    """Time `clipcut` in a new process. An argument that is a function is called for each run."""
    if wanted(case):
        run = lambda: process(*CLIPCUT, *(a() if callable(a) else a for a in arguments), **options)[:2]  # noqa: E731
        report(case, *_median(run, repeat), peer=peer and peer())


def timed(work, repeat=False):
    return _median(lambda: _watched(work), repeat)[0]


def process(*arguments, ok=(0,), **options):
    """Seconds, peak resident megabytes and output of a new process."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        listed = [sys.executable, "-S", "-c", _PARENT, peak.name, *map(str, arguments)]
        done = subprocess.run(listed, capture_output=True, text=True, **options)
        seconds = time.perf_counter() - start
        if done.returncode not in ok:
            sys.exit(f"{arguments} failed:\n{done.stderr}")
        return seconds, int(peak.read()) / (2**20 if sys.platform == "darwin" else 1024), done.stdout


def new_path(ending=""):
    """In the working folder, which each part of the benchmark gets to itself."""
    return Path(f"out-{time.time_ns()}{ending}")


def _median(run, repeat):
    runs = [run()]
    while repeat and len(runs) < _MOST_REPEATS and (sum(each[0] for each in runs) < _ENOUGH_SECONDS or len(runs) == 2):
        runs.append(run())
    return [statistics.median(each) for each in zip(*runs, strict=True)]


def _watched(work):
    """Its seconds, and the longest stretch of them outside any step that shows progress."""
    start = quiet_since = time.perf_counter()
    open_steps = silent = 0

    @contextmanager
    def reporter(description, total):
        nonlocal open_steps, silent, quiet_since
        silent = silent if open_steps else max(silent, time.perf_counter() - quiet_since)
        open_steps += 1
        yield lambda done: None
        open_steps, quiet_since = open_steps - 1, time.perf_counter()

    with progress.reporting(reporter):
        work()
    end = time.perf_counter()
    return end - start, max(silent, end - quiet_since)


def _peak_megabytes():
    with suppress(OSError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    return None
