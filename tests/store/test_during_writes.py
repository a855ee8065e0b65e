"""An embedded database is searched while another process writes to it."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from busy_writer import KEYS, QUERY, VECTORS, states, vector_of

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.errors import MissingError, StoreError
from clipcut.store.lite.files import LiteFiles
from clipcut.store.opening import infos_at
from clipcut.support import cache
from helpers import COMMAND, ROOT, TEST_ALL, assert_complete, make_collection

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="on Windows, a database in use is refused")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.slow
def test_each_search_sees_one_whole_state_through_flushes_and_compactions(tmp_path):
    steps, database, counter = 10_000 if TEST_ALL else 600, tmp_path / "a.db", tmp_path / "acknowledged"
    expected, seen, flushed_files = list(states(steps)), set(), []
    counter.touch()
    small_memory = {"MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES": "65536", "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, ROOT / "tests/store/busy_writer.py", database, counter, str(steps)]
    with subprocess.Popen(command, env=os.environ | small_memory) as writer:
        while not counter.stat().st_size and writer.poll() is None:
            time.sleep(0.01)
        kept = Searcher.open(database, "busy")
        while writer.poll() is None:
            for searcher in (kept, kept, kept, Searcher.open(database, "busy")):
                first = counter.stat().st_size - 1
                result = searcher.search(QUERY)
                last = min(counter.stat().st_size, steps - 1)
                fields = result.fields(np.arange(result.total), ["id", "step"])
                rows = {row["id"]: row["step"] for row in fields}
                assert rows in expected[first : last + 1]
                assert_complete(result, [vector_of(*each) for each in rows.items()], rows)
                seen.add(first)
            flushed_files.append(len(LiteFiles.find(database, "", "busy").moment().data_files))
            assert_complete(Searcher.open(database, "quiet").search(QUERY), VECTORS[:KEYS])
            assert infos_at(str(database), "", "quiet")[0].rows == KEYS
    assert writer.returncode == 0
    assert len(seen) > 3
    assert max(flushed_files) < steps / 40  # Lite compacted, or there would be more
    print(f"{4 * len(flushed_files)} searches, from {len(seen)} states")


def test_a_moment_outlasts_the_compaction_of_its_files(lite, tmp_path):
    make_collection(lite, "c", VECTORS[:100])
    lite.delete("c", ids=[0])
    moment = LiteFiles.find(tmp_path / "lite.db", "", "c").moment()
    lite.drop_collection("c")
    assert moment.column("n") == {key: key for key in range(1, 100)}


def test_new_rows_are_added_without_copying_the_collection_again(lite):
    make_collection(lite, "c", VECTORS[:400])
    searcher = Searcher(lite, "c")
    earlier = searcher.search(QUERY)
    (copy,) = cache.folder().glob("copy-*")
    for key in range(400, 405):
        lite.insert("c", {"pk": key, "emb": VECTORS[key], "n": key})
        assert_complete(searcher.search(QUERY), VECTORS[: key + 1])
    assert list(cache.folder().glob("copy-*")) == [copy]
    assert_complete(earlier, VECTORS[:400])


def test_a_half_written_insert_is_left_out_and_a_lost_file_is_named(lite, tmp_path):
    make_collection(lite, "c", VECTORS[:400])
    for key in (400, 401):
        lite.insert("c", {"pk": key, "emb": VECTORS[key], "n": key})
    folder = tmp_path / "lite.db/collections/c"
    (log,) = folder.glob("wal/wal_data*")
    os.truncate(log, log.stat().st_size - 20)
    assert_complete(Searcher(lite, "c").search(QUERY), VECTORS[:401])
    next(folder.glob("partitions/odd/data/*")).unlink()
    with pytest.raises(StoreError, match="damaged"):
        Searcher(lite, "c").search(QUERY)


@pytest.mark.slow
def test_a_running_ingest_with_regions_can_be_searched(scenes, tmp_path):
    database, totals = tmp_path / "a.db", []
    command = [*COMMAND, "ingest", scenes / "fog", "--uri", database, "--model", FAST_MODEL, "--regions"]
    searcher, query = None, np.ones(512)
    with subprocess.Popen(command) as ingest:
        while ingest.poll() is None:
            time.sleep(0.2)
            try:
                searcher = searcher or Searcher.open(database)
            except MissingError:
                continue
            selection = searcher.select()
            if len(selection.rows.keys):
                assert selection.by_region.without_regions == 0
            totals.append(searcher.search(query).total)
    assert ingest.returncode == 0
    assert totals and totals == sorted(totals)
    assert searcher.search(query).total == 16
