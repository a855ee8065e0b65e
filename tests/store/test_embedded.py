"""The cached copy of an embedded collection is never stale."""

import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipcut import Searcher
from clipcut.store.connection import connected, embedded_servers
from clipcut.support import cache
from helpers import ROOT, assert_complete, clustered, make_collection, run

VECTORS, QUERY, _ = clustered(400)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path / "cache"))


def the_copy():
    (path,) = cache.folder().glob("copy-*")
    return path


@pytest.mark.slow
def test_a_reopened_collection_with_the_default_index_is_complete_and_left_untouched(tmp_path, monkeypatch):
    path = tmp_path / "theirs.db"
    script = (
        "import sys; from pymilvus import MilvusClient; from helpers import clustered;"
        "client = MilvusClient(sys.argv[1]); client.create_collection('theirs', 32);"
        "client.insert('theirs', [{'id': n, 'vector': v} for n, v in enumerate(clustered(8000)[0])])"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True, cwd=ROOT / "tests")
    vectors, query, _ = clustered(8000)
    before = {file: file.stat().st_mtime_ns for file in path.rglob("*")}
    assert_complete(Searcher.open(path, "theirs").search(query), vectors)
    assert {file: file.stat().st_mtime_ns for file in path.rglob("*")} == before
    monkeypatch.setattr("clipcut.store.lite.files._MANIFEST_FORMAT", 0)
    cache.clear()
    assert_complete(Searcher.open(path, "theirs").search(query), vectors)


@pytest.mark.parametrize("moved", ["collections/c/log", "collections/c/wal/0001.log", "log"])
def test_a_layout_that_is_not_known_is_read_through_the_engine(tmp_path, moved):
    with connected(str(path := tmp_path / "a.db"), "", create=True) as client:
        make_collection(client, "c", VECTORS)
    (path / moved).parent.mkdir(exist_ok=True)
    (path / moved).touch()
    with Searcher.open(path, "c") as searcher:
        assert_complete(searcher.search(QUERY), VECTORS)
        assert path in embedded_servers().values()
    assert path not in embedded_servers().values()
    assert not list(cache.folder().glob("copy-*"))


def test_an_upsert_that_keeps_the_count_and_a_drop_and_recreate_are_seen(lite):
    make_collection(lite, "c", VECTORS)
    searcher = Searcher(lite, "c")
    farthest = int(searcher.search(QUERY).distances.argmax())
    key = int(searcher.select().rows.keys[farthest])
    lite.upsert("c", {"pk": key, "emb": QUERY, "n": 0})
    assert searcher.search(QUERY).ids[0] == Searcher(lite, "c").search(QUERY).ids[0] == key
    for vectors in (VECTORS[::-1], VECTORS):
        lite.drop_collection("c")
        make_collection(lite, "c", vectors)
        assert_complete(searcher.search(QUERY), vectors)


@pytest.mark.parametrize("damage", [lambda file: file.truncate(5000), lambda file: file.write(bytes(30_000))])
def test_a_damaged_copy_is_made_again(lite, damage):
    make_collection(lite, "c", VECTORS)
    searcher = Searcher(lite, "c")
    searcher.search(QUERY)
    for each in (searcher, Searcher(lite, "c")):
        with the_copy().open("r+b") as file:
            damage(file)
        assert_complete(each.search(QUERY), VECTORS)


def test_an_unchanged_collection_is_copied_once_and_privately(lite):
    make_collection(lite, "c", VECTORS)
    Searcher(lite, "c").search(QUERY)
    first = the_copy().stat()
    Searcher(lite, "c").search(QUERY)
    assert the_copy().stat().st_ino == first.st_ino
    assert (stat.S_IMODE(first.st_mode), stat.S_IMODE(cache.folder().stat().st_mode)) == (0o600, 0o700)
    run("cache", "--clear")
    assert cache.size_bytes() == 0


def test_the_cache_is_bounded_and_optional(lite, monkeypatch):
    vectors, query, _ = clustered(2000)
    monkeypatch.setenv("CLIPCUT_CACHE_GB", "0.0005")
    for name in ("a", "b"):
        make_collection(lite, name, vectors)
        assert_complete(Searcher(lite, name).search(query), vectors)
    assert 0 < cache.size_bytes() <= 500_000
    monkeypatch.setenv("CLIPCUT_CACHE_DIR", os.devnull)
    assert_complete(Searcher(lite, "a").search(query), vectors)


def test_a_snapshot_is_dated_and_stays_as_it_was(client, name):
    make_collection(client, name, VECTORS)
    searcher = Searcher(client, name)
    snapshot = searcher.snapshot()
    client.delete(name, filter="n < 100")
    assert searcher.search(QUERY).total == 300
    result = snapshot.search(QUERY)
    assert_complete(result, VECTORS)
    assert searcher.as_of is None
    assert result.as_of == snapshot.as_of is not None


@pytest.mark.slow
def test_the_files_always_read_as_the_engine_does(lite):
    steps = st.tuples(st.sampled_from(["insert", "upsert", "delete", "flush"]), st.sets(st.integers(0, 9), min_size=1))

    @settings(max_examples=15)
    @given(st.lists(steps, max_size=12))
    def check(history):
        lite.drop_collection("c")
        make_collection(lite, "c", VECTORS[:4], index=None, flush=False)
        searcher = Searcher(lite, "c")
        for step, (action, keys) in enumerate(history):
            if action in ("insert", "upsert"):
                rows = [{"pk": key, "emb": VECTORS[step], "n": step} for key in keys]
                getattr(lite, action)("c", rows, partition_name="odd" if step % 2 else "even")
            else:
                lite.delete("c", ids=list(keys)) if action == "delete" else lite.flush("c")
            ours = searcher.select(partitions=["odd"]).rows
            theirs = lite.query("c", "pk >= 0", ["n"], partition_names=["even", "odd"])
            everything = searcher.select().rows
            found = everything.fields(np.arange(len(everything.keys)), ["pk", "n"])
            assert sorted((row["pk"], row["n"]) for row in found) == sorted((row["pk"], row["n"]) for row in theirs)
            assert set(ours.keys) == {row["pk"] for row in theirs if row["n"] % 2}

    check()
