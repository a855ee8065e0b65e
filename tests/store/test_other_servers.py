"""Limits, rough scores and field types of servers that cannot be run here. A gateway simulates them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from gateway import PROFILES, READS, Gateway, Profile
from pymilvus import DataType, MilvusClient
from pymilvus.grpc_gen import milvus_pb2

from clipcut import ClipcutError, Searcher, ingest_images
from clipcut.defaults import FAST_MODEL
from clipcut.errors import StoreError
from clipcut.store.server.audit import audit
from clipcut.store.server.index import reads_files_safely
from clipcut.store.server.limits import Limits, stated_limit
from clipcut.store.server.store import LiveStore
from helpers import assert_complete, clustered, cosine_distances, make_collection, run


def audited(gateway, name):
    return audit(LiveStore(MilvusClient(gateway.uri), name).reader())


@pytest.mark.parametrize("key_of", [int, "{:06}".format])
def test_limits_are_learnt_from_refusals_and_from_short_answers(server, name, gateway_with, key_of):
    vectors, query, _ = clustered(6000)
    make_collection(server, name, vectors, keys := list(map(key_of, range(len(vectors)))))
    learnt = {
        Profile(): Limits(),
        Profile(top_k=1024, nq=10): Limits(1024, 10),
        Profile(top_k=1024, nq=10, states_limits=False): Limits(750, 8),
        Profile(top_k=1024, clips_top_k=True): Limits(1024),
        Profile(answer_rows=2048): Limits(answer_rows=2048),
        Profile(answer_rows=777): None,  # not round, so it cannot be told from deletions
        Profile(answer_bytes=30_000): None,
    }
    for profile, limits in learnt.items():
        gateway = gateway_with(profile)
        with Searcher.open(gateway.uri, name) as searcher:
            result = searcher.search(query, output_fields=["n"])
            assert_complete(result, vectors, keys)
            assert [keys[hit.fields["n"]] for hit in result.hits] == result.ids
            assert_complete(searcher.snapshot().search(query), vectors, keys)
        if limits:
            found = audited(gateway, name).limits
            assert (found.search_rows, found.queries) == (limits.search_rows, limits.queries), profile


def test_rough_scores_serve_where_they_cannot_change_a_side(server, name, gateway_with):
    random = np.random.default_rng(0)
    vectors, query = random.normal(size=(20_000, 64)).astype(np.float32), random.normal(size=64)
    make_collection(server, name, vectors, index="AUTOINDEX")
    for noise, most_read in ((1.4e-5, 0.1), (2e-3, 0.2), (0.03, 1.1)):
        gateway = gateway_with(Profile("v2.6.10", noise=noise))
        with Searcher.open(gateway.uri, name) as searcher:
            result = searcher.search(query, method="paper")
            assert gateway.vectors_read <= most_read * len(vectors)
            exact = cosine_distances(vectors, result.cutoff.vector)
            for each in (result, result.recut(1.0, "In the thick of the rows.")):
                assert sorted(each.ids) == np.flatnonzero(exact <= each.cutoff.threshold).tolist()
            assert set(searcher.search(query, method="paper", top=3000).ids) == set(np.argsort(exact)[:3000])


@pytest.mark.parametrize(("index", "parameters"), [("IVF_SQ8", {}), ("IVF_PQ", {"m": 4})])
def test_a_quantised_index_is_exact_on_a_server_that_gives_its_vectors(server, name, gateway_with, index, parameters):
    """The test server is older than the gateway says. It does give the vectors, and spoils only this collection."""
    vectors, query, _ = clustered(6000)
    make_collection(server, name, vectors, index=index, parameters=parameters)
    gateway = gateway_with(Profile("v2.3.10"))
    with Searcher.open(gateway.uri, name) as searcher:
        assert_complete(searcher.search(query), vectors)
    found = audited(gateway, name)
    assert (found.uses_scores, found.score_error > 0) == (index == "IVF_SQ8",) * 2


def test_an_approximate_search_keeps_to_the_limits_and_returns_no_wrong_hit(server, name, gateway_with, monkeypatch):
    monkeypatch.setattr("clipcut.store.server.sampling.SAMPLE_ROWS", 2000)
    vectors, query, _ = clustered(8000, share=0.4)
    make_collection(server, name, vectors)
    for profile in (replace(PROFILES["all"], noise=0.02), Profile(top_k=1024, clips_top_k=True)):
        with Searcher.open(gateway_with(profile).uri, name) as searcher:
            result = searcher.search(query, approximate=True)
        inside = np.flatnonzero(cosine_distances(vectors, result.cutoff.vector) <= result.cutoff.threshold)
        assert result.approximation
        assert sorted(result.ids) == inside.tolist()


def test_a_page_of_keys_is_asked_for_as_pymilvus_asks(server, name, gateway_with):
    vectors, query, _ = clustered(50)
    make_collection(server, name, vectors, keys := [f"{n:02}" for n in range(50)])
    gateway = gateway_with(PROFILES["2.5"])
    assert_complete(Searcher(client := MilvusClient(gateway.uri), name).search(query), vectors, keys)
    ours = next(each for each in gateway.queries if any(pair.key == "iterator" for pair in each.query_params))
    options = {"iterator": "True", "reduce_stop_for_best": "True", "consistency_level": "Bounded"}
    client.query(name, ours.expr, ["pk"], limit=16_384, **options)
    assert ours == gateway.queries[-1]


def test_a_rate_limit_is_waited_out_and_a_missing_privilege_is_named(server, name, gateway_with, tmp_path):
    np.save(source := tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(300, 512)).astype(np.float32))
    assert ingest_images(gateway_with(Profile(limits_every=2)).uri, name, source, model=FAST_MODEL).stored == 300
    with pytest.raises(StoreError, match="the server's rate limit"):
        Searcher.open(gateway_with(Profile(limits_every=1)).uri, name, timeout=1).search(np.ones(512))
    read_only = gateway_with(PROFILES["read-only"]).uri
    with pytest.raises(StoreError, match=r"lacks a privilege \(PrivilegeLoadCollection"):
        ingest_images(read_only, name, source, model=FAST_MODEL)
    with pytest.raises(ClipcutError, match="no collection 'other'"):
        Searcher.open(read_only, "other")


class WithStructs(Gateway):
    """Gives the collection an array of structs, `clips`, as Milvus 2.6 describes and returns one."""

    def DescribeCollection(self, data, forward):
        answer = milvus_pb2.DescribeCollectionResponse.FromString(forward(data))
        fields = answer.schema.struct_array_fields.add(name="clips", fieldID=200).fields
        fields.add(name="start", data_type=DataType.ARRAY, element_type=DataType.INT64)
        return answer.SerializeToString()

    def Query(self, data, forward):
        request = milvus_pb2.QueryRequest.FromString(data)
        if "clips" not in request.output_fields:
            return forward(data)
        request.output_fields.remove("clips")
        answer = milvus_pb2.QueryResults.FromString(forward(request.SerializeToString()))
        (keys,) = (column.scalars.long_data.data for column in answer.fields_data if column.field_name == "pk")
        clips = answer.fields_data.add(field_name="clips", type=DataType._ARRAY_OF_STRUCT)
        starts = clips.struct_arrays.fields.add(field_name="start", type=DataType.ARRAY).scalars.array_data
        starts.element_type = DataType.INT64
        for key in keys:
            starts.data.add().long_data.data.extend([key, key + 1])
        return answer.SerializeToString()


def test_an_array_of_structs_is_read_and_copied(server, name, gateway_with):
    vectors, query, _ = clustered(200)
    make_collection(server, name, vectors)
    with Searcher.open(gateway_with(kind=WithStructs).uri, name) as searcher:
        for each in (searcher, searcher.snapshot()):
            hit = each.search(query, output_fields=["*"]).hits[0]
            assert json.loads(json.dumps(hit.fields))["clips"] == [{"start": hit.id}, {"start": hit.id + 1}]


class WithOneWrongScore(Gateway):
    def Search(self, data, forward):
        answer = milvus_pb2.SearchResults.FromString(forward(data))
        answer.results.scores[list(answer.results.ids.int_id.data).index(1)] += 0.1
        return answer.SerializeToString()


def test_doctor_only_reads_and_says_what_it_found(server, name, gateway_with):
    make_collection(server, name, clustered(20_000)[0])
    gateway = gateway_with(PROFILES["all"])
    report = run("doctor", "--uri", gateway.uri, "--collection", name, "--device", "cpu").stdout
    assert "all 20,000 rows were listed" in report
    assert "from the vectors within" in report
    assert "topK 1,024, nq 10" in report
    assert set(gateway.calls) <= READS
    with pytest.raises(StoreError, match=r"off by up to 0\.1"):
        audit(LiveStore(MilvusClient(gateway_with(kind=WithOneWrongScore).uri), name).reader("pk < 900"))


@pytest.mark.parametrize(
    ("version", "is_safe"),
    [
        ("v2.3.5-1-g85d0f8d-dev", False),
        ("v2.3.9", False),
        ("unknown", False),
        ("v2.3.10", True),
        ("2.6-20260404-31fb3fc", True),
        ("3.0.5", True),
        (PROFILES["hosted"].version, True),
    ],
)
def test_which_servers_may_be_asked_for_any_vectors(version, is_safe):
    assert reads_files_safely(version) == is_safe


def test_the_limit_is_read_from_the_refusals_that_milvus_gives():
    refusals = {
        "topk [2000] is invalid, it should be in range [1, 1024], but got 2000": 1024,
        "nq (number of search vector per search request) should be in range [1, 10], but got 17": 10,
        "out of range in json: param k out of range [ 1,256 ]": 256,
        "failed to search": None,
    }
    assert {text: stated_limit(text) for text in refusals} == refusals
