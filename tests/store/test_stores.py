"""One suite for every way of reading rows: in memory, Lite's files, Lite's API, a live server and its snapshot.

The server is also read through a gateway that simulates all the other servers at once or, with
CLIPCUT_TEST_ALL=1, one at a time too.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gateway import PROFILES
from pymilvus import DataType, MilvusClient

from clipcut import ClipcutError, Searcher
from clipcut.cutoff import preview
from clipcut.defaults import FAST_MODEL
from clipcut.errors import InputError
from clipcut.store.protocol import key_array
from helpers import TEST_ALL, assert_complete, clustered, make_collection, more_like

SIMULATED = list(PROFILES) if TEST_ALL else ["all"]
LIVE_ROUTES = ["lite files", "lite api", "server", *(f"server as {profile}" for profile in SIMULATED)]
ROUTES = [*LIVE_ROUTES, "server snapshot"]
ODD_KEYS = ['a"b', "it's", "C:\\new\\a.jpg", "end\\", "two\nlines", "tab\t", "夜", "😀", '" or pk != "', " ", "\x01"]


class Backend:
    def __init__(self, route, request):
        self.route, self.name = route, request.getfixturevalue("name")
        self.client = None if route == "memory" else request.getfixturevalue(route.split()[0])
        self.is_server = route.startswith("server")
        profile, self.database = PROFILES.get(route.partition(" as ")[2]), ""
        self.gateway = profile and request.getfixturevalue("gateway_with")(profile)
        if route == "lite api":
            request.getfixturevalue("monkeypatch").setattr("clipcut.store.lite.files._SCHEMA_FORMAT", 0)

    def fill(self, vectors, *arguments, **options):
        if not self.client:
            return Searcher.from_vectors(vectors)
        make_collection(self.client, self.name, vectors, *arguments, **options)
        return self.searcher()

    def searcher(self, name=None, **options):
        client = MilvusClient(self.gateway.uri, db_name=self.database) if self.gateway else self.client
        searcher = Searcher(client, name or self.name, **options)
        return searcher.snapshot() if "snapshot" in self.route else searcher


@pytest.fixture(params=["memory", *ROUTES])
def anywhere(request):
    return Backend(request.param, request)


@pytest.fixture(params=ROUTES)
def milvus(request):
    return Backend(request.param, request)


@pytest.fixture(params=LIVE_ROUTES)
def live(request):
    return Backend(request.param, request)


@pytest.mark.slow
def test_20_000_hits_among_50_000_rows_are_the_same_everywhere(anywhere):
    vectors, query, near = clustered(50_000, share=0.4)
    searcher, reference = anywhere.fill(vectors, index="HNSW"), Searcher.from_vectors(vectors)
    result = searcher.search(query)
    assert_complete(result, vectors)
    assert len(result.ids) == pytest.approx(near.sum(), abs=10)
    blurred = query + vectors[~near][0]  # no clean valley, so the query is refined from sampled vectors
    assert sorted(searcher.search(blurred).ids) == sorted(reference.search(blurred).ids)


@pytest.mark.parametrize("key_of", [lambda n: 7 * n - 9000, lambda n: f'"{n}\\'], ids=["integers", "texts"])
def test_a_preview_gives_the_same_hits_everywhere(live, drawn, monkeypatch, key_of):
    vectors, _ = more_like(drawn, 3000)
    vectors += np.random.default_rng(0).normal(0, 0.015, vectors.shape)
    vectors[:500], keys = vectors[0], list(map(key_of, range(len(vectors))))
    monkeypatch.setattr(preview, "PREVIEWED_FROM", 2000)
    monkeypatch.setattr(preview, "PREVIEW_ROWS", 1500)
    make_collection(live.client, live.name, vectors, keys)
    result = live.searcher(model=FAST_MODEL).search("snow", filter="n < 2900")
    assert result.cutoff.fit.row_weight == 2900 / 1500
    assert_complete(result, vectors[:2900], keys[:2900])
    previewed = preview.drawn(key_array(keys[:2900], result.layout))
    monkeypatch.setattr(preview, "drawn", lambda _: previewed)
    reference = Searcher.from_vectors(vectors[:2900], model=FAST_MODEL).search("snow")
    assert result.cutoff.threshold == reference.cutoff.threshold
    assert set(result.ids) == set(map(key_of, reference.ids))


def test_ties_and_zero_vectors(anywhere):
    distinct, query, _ = clustered(100)
    vectors = np.r_[np.repeat(distinct, 10, axis=0), np.zeros((3, 32), np.float32)]
    result = anywhere.fill(vectors).search(query)
    assert_complete(result, vectors)
    assert (result.scanned, result.left_out, len(result.ids) % 10) == (1000, 3, 0)


def test_nan_vectors_are_left_out_and_counted(anywhere):
    if anywhere.is_server:
        pytest.skip("a server refuses NaN vectors")
    vectors, query, _ = clustered(300)
    vectors[:2, 5] = np.nan
    result = anywhere.fill(vectors).search(query)
    assert_complete(result, vectors)
    assert result.left_out == 2


@pytest.mark.slow
def test_threads_and_search_many_agree_with_single_searches(anywhere):
    vectors, query, _ = clustered(3000)
    searcher, queries = anywhere.fill(vectors), [query, *vectors[:5]]
    alone = [sorted(searcher.search(each).ids) for each in queries]
    assert [sorted(result.ids) for result in searcher.search_many(queries)] == alone
    with ThreadPoolExecutor(4) as pool:
        assert [sorted(result.ids) for result in pool.map(searcher.search, queries)] == alone


@pytest.mark.parametrize(
    ("metric", "index", "half"),
    [
        ("COSINE", "IVF_FLAT", False),
        ("COSINE", "AUTOINDEX", False),
        ("IP", "HNSW", False),
        ("L2", "IVF_FLAT", False),
        ("L2", "FLAT", True),
        ("COSINE", None, False),
    ],
)
@pytest.mark.slow
def test_any_metric_and_index_gives_cosine_distances(live, metric, index, half):
    if (half and not live.is_server) or (not index and live.is_server):
        pytest.skip("Lite has no float16, and a server loads nothing without an index")
    vectors, query, _ = clustered(5000)
    vectors[:50] *= 300
    vectors[50:100] /= 100
    stored = vectors.astype(np.float16) if half else vectors
    assert_complete(live.fill(vectors, metric=metric, index=index, half=half).search(query), stored)


def test_string_keys_stay_text(milvus, monkeypatch):
    monkeypatch.setattr("clipcut.store.server.rows.WINDOW_ROWS", 7)
    monkeypatch.setattr("clipcut.store.server.limits.MAX_LIMIT", 7)
    keys = [f"{odd}{number}{odd}" for odd in ODD_KEYS for number in range(10)]
    vectors, query, _ = clustered(len(keys))
    result = milvus.fill(vectors, keys).search(query, output_fields=["n"])
    assert_complete(result, vectors, keys)
    assert [keys[hit.fields["n"]] for hit in result.hits] == result.ids


@pytest.mark.slow
def test_auto_ids_filters_partitions_fields_and_aliases(milvus):
    vectors, query, _ = clustered(1800)
    searcher = milvus.fill(vectors, [None] * len(vectors))
    result = searcher.search(query, filter='camera == "front"', partitions=["odd"], output_fields=["n", "camera"])
    alone = Searcher.from_vectors(vectors[3::6]).search(query)
    assert (result.total, result.cutoff.threshold) == (300, pytest.approx(alone.cutoff.threshold))
    assert [hit.fields for hit in result.hits] == [{"n": 3 + 6 * row, "camera": "front"} for row in alone.ids]
    assert [hit.fields for hit in result.iter_hits()] == [{"pk": hit.id, **hit.fields} for hit in result.hits]
    assert searcher.search(query, partitions=["even"]).total == 900
    assert searcher.search(query, filter="n < 0").cutoff.reason == "There are no rows to search."
    for options, cause in (({"filter": "n >"}, "Cannot use the filter"), ({"partitions": ["x"]}, "no partition 'x'")):
        with pytest.raises(ClipcutError, match=cause):
            searcher.search(query, **options)
    with pytest.raises(ClipcutError, match="does not record which model"):
        searcher.search("fog")
    with pytest.raises(ClipcutError, match="dimension 512"):
        milvus.searcher(model="ViT-B-32/openai").search("fog")
    milvus.client.create_alias(milvus.name, alias := f"{milvus.name}_alias")
    try:
        assert milvus.searcher(alias).search(query).total == 1800
    finally:
        milvus.client.drop_alias(alias)


@pytest.mark.slow
def test_deleted_replaced_and_unflushed_rows(milvus):
    vectors, query, _ = clustered(12_000)
    milvus.fill(vectors[:4000], index="HNSW")
    rows = [{"pk": n, "emb": vectors[n], "n": n} for n in range(len(vectors))]
    milvus.client.insert(milvus.name, rows[4000:])
    milvus.client.delete(milvus.name, filter="pk < 300 or pk >= 11000")
    vectors[300] = query
    milvus.client.upsert(milvus.name, rows[300], partition_name="even")
    assert_complete(milvus.searcher().search(query), vectors[300:11_000], range(300, 11_000))


@pytest.mark.slow
def test_rows_that_are_not_touched_survive_writes_during_scans(live):
    vectors, query, _ = clustered(20_000)
    searcher = live.fill(vectors, list(range(0, 40_000, 2)), index="HNSW")

    def churn():
        for round_ in range(12):
            keys = range(1 + 2 * round_, 40_000, 200)
            live.client.insert(live.name, [{"pk": key, "emb": query, "n": -1} for key in keys])
            if round_ % 3 == 0:
                live.client.delete(live.name, filter="n == -1")
            if round_ % 4 == 0 and not live.is_server:
                live.client.flush(live.name)

    with ThreadPoolExecutor() as pool:
        writing, results = pool.submit(churn), [searcher.search(query)]
        while not writing.done():
            results.append(searcher.search(query))
        writing.result()
    for result in results:
        steady = result.keys % 2 == 0
        assert (steady.sum(), np.isfinite(result.distances[steady]).all()) == (20_000, True)
        assert len(set(result.ids)) == len(result.ids)


def test_several_vector_fields_and_rich_scalars(milvus):
    vectors, query, _ = clustered(200)
    schema, indexes = milvus.client.create_schema(), milvus.client.prepare_index_params()
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("site", DataType.VARCHAR, max_length=9, is_partition_key=True)
    schema.add_field("meta", DataType.JSON)
    schema.add_field("tags", DataType.ARRAY, element_type=DataType.INT64, max_capacity=3)
    names = ["image"] if milvus.is_server else ["image", "text"]  # 2.3 allows one
    for name in names:
        schema.add_field(name, DataType.FLOAT_VECTOR, dim=32)
        indexes.add_index(name, index_type="FLAT", metric_type="COSINE")
    milvus.client.create_collection(milvus.name, schema=schema, index_params=indexes)
    scalars = [{"id": n, "site": f"s{n % 2}", "meta": {"speed": n}, "tags": [n, 1]} for n in range(200)]
    rows = [
        row | {name: -v if name == "text" else v for name in names} for row, v in zip(scalars, vectors, strict=True)
    ]
    milvus.client.insert(milvus.name, rows)
    if len(names) > 1:
        with pytest.raises(ClipcutError, match=r"2 vector fields \(image, text\)"):
            milvus.searcher()
        assert_complete(milvus.searcher(vector_field="text").search(-query), -vectors)
    result = milvus.searcher(vector_field="image").search(query, filter='meta["speed"] < 150', output_fields=["*"])
    assert_complete(result, vectors[:150])
    assert result.hits[0].fields == scalars[result.ids[0]]
    with pytest.raises(ClipcutError, match="no field 'nope'"):
        milvus.searcher(vector_field="image").search(query, output_fields=["nope"])


def test_an_empty_collection_is_unsure(milvus):
    milvus.client.create_collection(milvus.name, 32)
    result = milvus.searcher().search(clustered(1)[1])
    assert (result.ids, result.total, result.cutoff.status) == ([], 0, "unsure")


def test_a_binary_or_sparse_field_is_refused(live):
    schema = live.client.create_schema().add_field("id", DataType.INT64, is_primary=True)
    kind = {"datatype": DataType.BINARY_VECTOR, "dim": 8} if live.is_server else {}
    live.client.create_collection(
        live.name, schema=schema.add_field("v", **kind or {"datatype": DataType.SPARSE_FLOAT_VECTOR})
    )
    with pytest.raises(ClipcutError, match="dense float32 and float16 vectors only"):
        live.searcher()


def test_another_database(live, request, tmp_path):
    vectors, query, _ = clustered(200)
    home, uri = live.client, request.getfixturevalue("server_uri") if live.is_server else str(tmp_path / "lite.db")
    home.create_database(live.name)
    live.client, live.database = MilvusClient(uri, db_name=live.name), live.name
    try:
        assert_complete(live.fill(vectors).search(query), vectors)
    finally:
        live.client.drop_collection(live.name)
        home.drop_database(live.name)


def test_a_filter_on_a_mistyped_dynamic_field_is_refused(client, name):
    vectors, query, _ = clustered(60)
    make_collection(client, name, vectors)
    searcher = Searcher(client, name)
    with pytest.raises(InputError, match=r"no row has a field 'camra'. Rows have: .*camera"):
        searcher.search(query, filter='camra == "front" and n > 3')
    with pytest.raises(InputError, match="Text needs quotes"):
        searcher.search(query, filter="camera == front")
    assert searcher.search(query, filter='camera == "a b" and not (n in [7])').total == 0
