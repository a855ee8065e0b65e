import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "clipcut"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the labelled data in ../shared")


def run(*arguments, code=0, **options):
    """Run the command line in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, errors="surrogateescape", **options
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def search(*arguments):
    return json.loads(run("search", *arguments, "--format", "json").stdout)


def error_of(*arguments, **options):
    done = run(*arguments, code=1, **options)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def cosine_distances(vectors, query):
    vectors, query = np.asarray(vectors, np.float64), np.asarray(query, np.float64)
    with np.errstate(invalid="ignore"):
        return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def clustered(rows, dimension=32, share=0.2, seed=0):
    """Vectors of many lengths, a query, and which rows lie in the cluster around it."""
    random = np.random.default_rng(seed)
    query, common = np.linalg.qr(random.normal(size=(dimension, 2)))[0].T
    near = random.random(rows) < share
    vectors = random.normal(size=(rows, dimension)) / dimension**0.5 * 0.5 + common + 1.2 * near[:, None] * query
    return (vectors * random.uniform(0.5, 3, (rows, 1))).astype(np.float32), query.astype(np.float32), near


def f1(ids, truth):
    return 2 * truth[ids].sum() / (len(ids) + truth.sum())
