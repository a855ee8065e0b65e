"""What an application needs of a search and of its result."""

import asyncio
import json
import logging
import pickle
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest

import clipcut
from clipcut import Searcher
from clipcut.errors import InputError, StoreError
from clipcut.output.formats import as_json
from clipcut.search import passes, turns
from clipcut.store.local.store import LocalRows
from helpers import assert_complete, clustered, error_of, make_collection, run, search, stored_rows

VECTORS, QUERY, NEAR = clustered(2000)
KEYS = [2**62 + n for n in range(len(VECTORS))]


@pytest.fixture
def result(lite):
    make_collection(lite, "c", VECTORS, KEYS)
    return Searcher(lite, "c").search(QUERY, output_fields=["n"], max_per={"camera": 100})


def test_a_dict_is_what_json_holds_and_its_ids_survive_javascript(result):
    document = result.to_dict()
    assert document == json.loads(as_json(result)) == json.loads(json.dumps(document, allow_nan=False))
    as_javascript = json.loads(as_json(result), parse_int=float)
    assert [int(hit["id_str"]) for hit in as_javascript["hits"]] == result.ids
    assert tuple(map(int, as_javascript["changes_str"]["capped"])) == result.changes.capped != ()


def test_pages_need_no_further_search(result, monkeypatch):
    assert result.page(199, 5, ["camera"])[0].fields.keys() == {"camera"}
    monkeypatch.delattr(LocalRows, "distances")
    monkeypatch.delattr(LocalRows, "fields")
    assert [hit for at in range(0, 300, 70) for hit in result.page(offset=at, limit=70)] == result.hits
    assert result.to_dict(10, 5) == result.to_dict() | {"hits": result.to_dict()["hits"][10:15]}
    assert (result.page(limit=0), result.to_dict(limit=0)["count"]) == ([], 200)
    for arguments in ((-1, 5), (0, -5), ("1", 5), (0, 2.5)):
        with pytest.raises(InputError, match="whole number"):
            result.page(*arguments)


def test_every_kind_of_result_can_be_pickled_without_its_connection(client, name, tmp_path):
    make_collection(client, name, VECTORS)
    searcher = Searcher(client, name)
    for result in (
        searcher.search(QUERY, output_fields=["camera"]),
        searcher.search(-QUERY, top=5),
        searcher.search(QUERY, method="paper"),
        searcher.search(VECTORS[0], not_=[QUERY]),
        searcher.refine(QUERY, label=lambda id: bool(NEAR[id]), budget=5),
    ):
        copy = pickle.loads(data := pickle.dumps(result))
        assert (copy.to_dict(), copy.hits, copy.timings) == (result.to_dict(), result.hits, result.timings)
        assert len(data) < VECTORS.nbytes
    clipcut.save_plot(copy, tmp_path / "plot.png")
    with pytest.raises(StoreError, match="was pickled"):
        list(copy.iter_hits())


def test_steps_are_timed_and_logged(caplog):
    with caplog.at_level(logging.DEBUG, "clipcut"):
        timings = dict(Searcher.from_vectors(VECTORS).search(QUERY).timings)
    total = timings.pop("total")
    assert set(timings) == {"wait", "select", "encode", "distances", "fit", "members", "fields"}
    assert min(timings.values()) >= 0 and sum(timings.values()) <= total
    assert all(f"step {step} took" in caplog.text for step in timings)
    assert f"{NEAR.sum()} of 2000 rows, ok" in caplog.text


def test_fifty_searches_at_once_are_right_and_take_turns(client, name, monkeypatch):
    make_collection(client, name, VECTORS)
    searcher, measure, inside, most = Searcher(client, name), passes.measure, set(), 0

    def counted(*arguments):
        nonlocal most
        inside.add(threading.get_ident())
        most = max(most, len(inside))
        try:
            return measure(*arguments)
        finally:
            inside.discard(threading.get_ident())

    monkeypatch.setattr(passes, "measure", counted)
    queries = QUERY + 0.01 * VECTORS[:50]

    async def together():
        return await asyncio.gather(*(searcher.asearch(query, prefer="recall") for query in queries[:25]))

    with ThreadPoolExecutor(25) as pool:
        in_threads = pool.map(searcher.search, queries[25:])
        results = [*asyncio.run(together()), *in_threads]
    for query, result in zip(queries, results, strict=True):
        np.testing.assert_allclose(result.cutoff.vector, query / np.linalg.norm(query), atol=1e-6)
        assert_complete(result, VECTORS)
    assert 1 <= most <= turns._MOST_TURNS


def test_the_event_loop_runs_on_and_a_cancelled_search_stops(monkeypatch):
    searcher, distances, endings = Searcher.from_vectors(VECTORS), LocalRows.distances, []
    begun, may_go_on, ended = threading.Event(), threading.Event(), threading.Event()

    def held(*arguments):
        begun.set()
        assert may_go_on.wait(60)
        try:
            return distances(*arguments)
        except CancelledError as error:
            endings.append(error)
            ended.set()
            raise

    async def scenario():
        task = asyncio.create_task(searcher.asearch(QUERY))
        while not begun.is_set():
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        may_go_on.set()
        with pytest.raises(InputError, match="Unknown method"):
            await searcher.asearch(QUERY, method="guess")
        return await searcher.asearch(QUERY)

    monkeypatch.setattr(LocalRows, "distances", held)
    assert_complete(asyncio.run(scenario()), VECTORS)
    assert ended.wait(60) and len(endings) == 1


def test_after_a_warm_up_no_model_is_loaded(database, scenes, monkeypatch):
    searcher = Searcher.open().warm_up(images=True)
    monkeypatch.setattr("clipcut.encoder.exported.running.compiled", None)
    assert searcher.search("thick mist on a road").ids
    assert searcher.search(next(scenes.glob("fog/*"))).ids
    assert Searcher.from_vectors(VECTORS).warm_up().search(QUERY).ids


def test_another_field_can_hold_the_paths(database, lite, tmp_path):

    from clipcut.defaults import FAST_MODEL

    rows = stored_rows(Searcher.open())
    lite.create_collection("theirs", 512)
    theirs = [{"vector": row["vector"], "file_uri": row["path"], "path": "A1", "time": "noon"} for row in rows]
    lite.insert("theirs", [row | {"id": n} for n, row in enumerate(theirs)])
    source = ("--uri", tmp_path / "lite.db", "--collection", "theirs", "--model", FAST_MODEL)
    expected = [hit["path"] for hit in search("fog")["hits"]]
    files = ("--copy-to", "set", "--report", "fog.html")
    assert (
        run("search", "fog", *source, "--path-field", "file_uri", "--format", "paths", *files).stdout.split()
        == expected
    )
    assert [file["path"] for file in json.loads((tmp_path / "set/manifest.json").read_text())["files"]] == expected
    assert (tmp_path / "fog.html").read_text().count("data:image/jpeg") >= len(expected)
    assert "no `file` field" in error_of("search", "fog", *source, "--path-field", "file", "--format", "paths")
    with pytest.raises(InputError, match="no text field 'vector'"):
        Searcher(lite, "theirs", path_field="vector")

    searcher = Searcher(lite, "theirs", model=FAST_MODEL, path_field="file_uri")
    assert searcher.refine("fog", label=lambda id: "/fog/" in rows[id]["path"], budget=4).hits[0].fields.keys() == {
        "file_uri"
    }
    clipcut.export_labels(searcher, "labels.csv")
    assert rows[0]["folder"].rpartition("/")[0] in (tmp_path / "labels.csv").read_text()
    clipcut.import_labels(searcher, "labels.csv")
