"""`encoder=`, and vectors that come without any model."""

import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clipcut import SavedCutoff, Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.own import BATCH_TEXTS
from clipcut.errors import InputError, ModelError
from clipcut.support import cache
from helpers import assert_complete, clustered, stored_rows
from texts import TOPICS, embed_sentences, sentences_of

VECTORS, QUERY, NEAR = clustered(600, 128)


class Counting:
    """A fake encoder, for which "near" means the cluster."""

    def __init__(self):
        self.calls = []

    def __call__(self, texts):
        self.calls.append(texts)
        noise = [np.random.default_rng(zlib.crc32(text.encode())).normal(size=128) for text in texts]
        return [QUERY if text == "near" else each for text, each in zip(texts, noise, strict=True)]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path / "cache"))


def test_it_is_called_in_batches_and_never_twice_for_a_text():
    searcher = Searcher.from_vectors(VECTORS, encoder=(embed := Counting()))
    assert not embed.calls
    result = searcher.warm_up().search("near")
    assert (result.status, sorted(result.ids)) == ("ok", np.flatnonzero(NEAR).tolist())
    assert len(embed.calls) == 7
    searcher.search_many(["near", "b b", "c c"])
    searcher.snapshot().search("d d", and_=["near"], not_=["e e"], versus=["f f"])
    assert embed.calls[6:] == [["near"], ["b b", "c c"], ["d d", "e e", "f f"]]
    assert max(map(len, embed.calls)) == BATCH_TEXTS
    assert cache.size_bytes() == 0


def test_only_a_name_lets_another_searcher_reuse_its_vectors():
    first = Searcher.from_vectors(VECTORS, encoder=Counting(), encoder_name="one").search("near")
    for name, is_called in (("one", False), ("two", True), (None, True)):
        result = Searcher.from_vectors(VECTORS, encoder=(embed := Counting()), encoder_name=name).search("near")
        assert (bool(embed.calls), result.ids) == (is_called, first.ids)
    assert Searcher.from_vectors(VECTORS, encoder=embed, encoder_name="one").search(SavedCutoff.of(first)).ids
    with pytest.raises(ModelError, match="is for encoder:one"):
        Searcher.from_vectors(VECTORS, encoder=embed, encoder_name="two").search(SavedCutoff.of(first))


def test_waiting_searches_share_a_call_and_fail_alone():
    counting, busy = Counting(), threading.Lock()

    def embed(texts):
        assert busy.acquire(blocking=False)
        time.sleep(0.05)
        busy.release()
        if "bad text" in texts:
            raise ValueError("too long")
        return counting(texts)

    searcher = Searcher.from_vectors(VECTORS, encoder=embed).warm_up()
    counting.calls.clear()
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(searcher.search, [f"text {n}" for n in range(20)]))
        assert len(counting.calls) < 20 == sum(map(len, counting.calls))
        bad, *good = [pool.submit(searcher.search, text) for text in ("bad text", "good 1", "good 2", "near")]
    assert "ValueError: too long" in str(bad.exception())
    assert [each.exception() for each in good] == [None] * 3


@pytest.mark.parametrize(
    ("embed", "cause"),
    [
        (lambda texts: np.ones((len(texts), 7)), r"shape \(96, 7\)"),
        (lambda texts: np.ones(128), "one row a text"),
        (lambda texts: {"data": []}, "not this dict"),
        (lambda texts: np.zeros((len(texts), 128)), "zero or not finite"),
        (lambda texts: np.ones((len(texts), 128)), "same vector"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_encoder_is_named(embed, cause):
    with pytest.raises(ModelError, match=cause):
        Searcher.from_vectors(VECTORS, encoder=embed).search("near")


async def _later(texts):
    return texts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": Counting()}, "as encoder="),
        ({"encoder": "all-MiniLM-L6-v2"}, "plain function"),
        ({"encoder": _later}, "not async"),
        ({"encoder_name": "one"}, "Give that with encoder="),
        ({"encoder": Counting(), "content": "sound"}, "'pictures' or 'text'"),
    ],
)
def test_a_mistaken_argument_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Searcher.from_vectors(VECTORS, **options)


@pytest.fixture
def scene_vectors(database):
    return np.array([row["vector"] for row in stored_rows(Searcher.open(database))])


def test_the_same_model_as_a_function_gives_the_same_hits(scene_vectors, scenes):
    tower = encoder_for(parse_model(FAST_MODEL)).text_tower
    own = Searcher.from_vectors(scene_vectors, encoder=tower.encode)
    for prompt in ("fog", "snow", "a bowl of soup"):
        ours, theirs = Searcher.from_vectors(scene_vectors, model=FAST_MODEL).search(prompt), own.search(prompt)
        assert (theirs.status, sorted(theirs.ids)) == (ours.status, sorted(ours.ids))
    assert not theirs.ids
    with pytest.raises(ModelError, match="reads only text"):
        own.search(next(scenes.glob("fog/*")))


def test_a_texts_vector_without_its_model_claims_nothing(scene_vectors):
    fog, soup = (encoder_for(parse_model(FAST_MODEL)).prompt(text)[0] for text in ("fog", "a bowl of soup"))
    shuffled = np.random.default_rng(0).permutation(512)  # as another model's vectors would be
    results = [
        Searcher.from_vectors(scene_vectors[:, order]).search(query[order])
        for order in (np.arange(512), shuffled)
        for query in (fog, soup)
    ]
    assert results[0].ids and not results[1].ids
    for result in results:
        assert (result.status, result.estimates.precision) == ("unsure", None)
        assert all(hit.probability <= 0.5 for hit in result.hits)


@pytest.mark.slow
def test_a_collection_of_texts_with_a_real_sentence_model():
    sentences, topics = sentences_of(TOPICS)
    searcher = Searcher.from_vectors(vectors := embed_sentences(sentences), encoder=embed_sentences)
    result = searcher.search("my credit card was stolen")
    assert_complete(result, vectors)
    assert {topics[row] for row in result.ids} == {"cards"}
    assert searcher.search("the moons of Jupiter").status == "no_match"
    assert searcher.search("where is logo.png").total == len(sentences)
    few = Searcher.from_vectors(vectors[:: len(TOPICS["cards"])], encoder=embed_sentences)
    assert few.search("my credit card was stolen").ids == [0]
    hits = [set(searcher.search("bake bread", prefer=each).ids) for each in ("precision", "balanced", "recall")]
    assert set() < hits[0] <= hits[1] <= hits[2]
