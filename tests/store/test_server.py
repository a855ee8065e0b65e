"""What only a real server shows."""

import gc
import shutil
import subprocess

import grpc
import numpy as np
import pytest
from gateway import READS, Gateway

from clipcut import ClipcutError, Searcher
from clipcut.store.server.reader import Reader
from helpers import assert_complete, clustered, cosine_distances, error_of, make_collection, run


def test_a_search_only_reads_and_a_lost_server_gives_no_partial_result(server, server_uri, name, monkeypatch):
    monkeypatch.setattr("clipcut.store.server.rows.WINDOW_ROWS", 200)
    vectors, query, _ = clustered(3000)
    make_collection(server, name, vectors)
    gateway = Gateway(server_uri)
    searcher = Searcher.open(gateway.uri, name, timeout=2)
    assert_complete(searcher.search(query), vectors)
    searcher.snapshot()
    assert set(gateway.calls) <= READS
    gateway.calls.clear()
    gateway.on_call = lambda: gateway.calls.count("Search") > 5 and gateway.server.stop(0)
    with pytest.raises(ClipcutError, match="Milvus could not"):
        searcher.search(query)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_and_a_token(server, server_uri, name, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
    gateway = Gateway(server_uri, credentials=credentials, authorization="bWU6c2VjcmV0")  # me:secret
    make_collection(server, name, np.random.default_rng(0).normal(size=(50, 512)).astype(np.float32))
    monkeypatch.setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", str(certificate))
    command = ["search", "fog", "--model", "ViT-B-32/openai", "--collection", name]
    command += ["--uri", f"https://127.0.0.1:{gateway.port}"]
    assert "of 50 rows" in run(*command, "--token", "me:secret").stdout
    assert error_of(*command, "--token", "me:wrong").endswith("it refused the token.")
    gateway.server.stop(0)


def test_an_unloaded_collection_is_not_loaded_unasked(server, name):
    vectors, query, _ = clustered(100)
    make_collection(server, name, vectors)
    server.release_collection(name)
    with pytest.raises(ClipcutError, match="is not loaded"):
        Searcher(server, name).search(query)
    assert server.get_load_state(name)["state"].name == "NotLoad"


@pytest.mark.parametrize("metric", ["COSINE", "IP"])
def test_vectors_are_never_read_from_a_quantised_index(server, name, metric, monkeypatch):
    vectors, query, near = clustered(5000)
    make_collection(server, name, vectors, metric=metric, index="IVF_SQ8")
    monkeypatch.setattr(Reader, "vectors", lambda *_: pytest.fail("read vectors"))
    searcher = Searcher(server, name)
    with pytest.raises(ClipcutError, match="can destroy them"):
        searcher.search(query) if metric == "IP" else searcher.snapshot()
    if metric == "COSINE":
        result = searcher.search(query)
        np.testing.assert_allclose(result.distances, cosine_distances(vectors, query), atol=0.01)
        assert len(result.ids) == pytest.approx(near.sum(), abs=10)


def test_a_key_inserted_twice_is_one_row(server, name):
    vectors, query, _ = clustered(500)
    make_collection(server, name, vectors)
    server.insert(name, [{"pk": n, "emb": vectors[n], "n": n} for n in range(50)])
    assert_complete(Searcher(server, name).search(query), vectors)


def test_keys_that_the_listing_skips_are_asked_for_again(server, name, monkeypatch):
    vectors, query, _ = clustered(500)
    make_collection(server, name, vectors)
    monkeypatch.setattr("clipcut.store.server.keys._in_one_answer", lambda *_: [np.arange(100, 400, 2)])
    monkeypatch.setattr("clipcut.store.server.keys.MAX_LIMIT", 64)
    assert_complete(Searcher(server, name).search(query), vectors)


@pytest.mark.parametrize("key_of", [int, "{:06}".format])
def test_an_approximate_search_reports_its_own_recall(server, name, key_of, monkeypatch):
    monkeypatch.setattr("clipcut.store.server.sampling.SAMPLE_ROWS", 4000)
    vectors, query, near = clustered(50_000, share=0.4)
    make_collection(server, name, vectors, list(map(key_of, range(len(vectors)))), index="HNSW")
    result = Searcher(server, name).search(query, approximate=True, output_fields=["n"])
    inside = np.flatnonzero(cosine_distances(vectors, result.cutoff.vector) <= result.cutoff.threshold)
    assert {hit.fields["n"] for hit in result.hits} <= set(inside)
    assert len(inside) == pytest.approx(near.sum(), rel=0.01)
    assert result.approximation.recall == pytest.approx(len(result.ids) / len(inside), abs=0.05)
    assert result.scanned < result.total == 50_000
    assert result.place.endswith(name)  # or labels given to certify it would not be saved


def test_a_result_outlives_a_searcher_that_was_dropped_and_not_closed(server, server_uri, name):
    vectors, query, _ = clustered(200)
    make_collection(server, name, vectors)
    result = Searcher.open(server_uri, name).search(query)
    gc.collect()
    assert [hit.fields["n"] for hit in result.iter_hits()] == result.ids != []


def test_remembered_keys_and_unread_fields_are_never_stale_or_lost(server, server_uri, name):
    vectors, query, near = clustered(3000, share=0.5)
    make_collection(server, name, vectors[:-1])
    with Searcher.open(server_uri, name) as searcher:
        assert_complete(searcher.search(query), vectors[:-1])
        server.delete(name, ids=[0])
        server.insert(name, {"pk": 2999, "emb": vectors[-1], "n": 2999})  # as many rows as before
        for _ in range(2):
            assert_complete(result := searcher.search(query, output_fields=["n"]), vectors[1:], range(1, 3000))
        assert [hit.fields["n"] for hit in result.page(5, 3)] == result.ids[5:8]
    assert len(result.ids) == near[1:].sum() > 1000
    assert [hit.fields["n"] for hit in result.hits] == result.ids
