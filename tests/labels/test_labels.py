"""refine, saved labels and certify."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import ClipcutError, Searcher
from clipcut.cutoff.bounds import share_lower_bound
from clipcut.labels import refinement
from clipcut.labels.answers import Answers
from clipcut.labels.book import labels_file
from clipcut.labels.certification import Certification
from clipcut.store.local.store import LocalRows
from helpers import clustered, cosine_distances, f1, make_collection

VECTORS, QUERY, NEAR = clustered(3000, share=0.3)
TRUTH = NEAR & (VECTORS @ np.linalg.svd(VECTORS[NEAR], full_matrices=False)[2][5] > 0)  # half of the cluster


def recording(truth, asked):
    return lambda row: asked.append(row) or truth[row]


def test_labels_teach_what_the_query_did_not_say():
    searcher, asked = Searcher.from_vectors(VECTORS), []
    result = searcher.refine(QUERY, label=recording(TRUTH, asked), budget=80)
    assert len(asked) == len(set(asked)) == 80
    assert f1(result.ids, TRUTH) > f1(searcher.search(QUERY).ids, TRUTH) + 0.1
    assert all((row in result.ids) == TRUTH[row] for row in asked)
    within = set(np.flatnonzero(cosine_distances(VECTORS, result.cutoff.vector) <= result.cutoff.threshold))
    assert set(result.ids) == (within | set(result.changes.labelled_in)) - set(result.changes.labelled_out)
    assert not labels_file().exists()


def test_uniform_missing_and_bad_answers():
    searcher = Searcher.from_vectors(VECTORS[:30])
    nothing = searcher.refine(QUERY, label=lambda _: False)
    assert (nothing.ids, nothing.cutoff.status) == ([], "no_match")
    assert nothing.cutoff.threshold < nothing.distances.min()
    assert len(searcher.refine(QUERY, label=lambda _: True).ids) == 30
    assert searcher.refine(QUERY, label=lambda _: None).ids == searcher.search(QUERY).ids
    assert Searcher.from_vectors(VECTORS[:1]).refine(QUERY, label=lambda _: True).ids == [0]
    with pytest.raises(ClipcutError, match="not 'no'"):
        searcher.refine(QUERY, label=lambda _: "no")


def test_labels_are_saved_as_given_reused_and_dropped_with_their_row(client, name):
    make_collection(client, name, VECTORS)
    first, second = [], []

    def interrupted(row):
        if len(first) == 5:
            raise KeyboardInterrupt
        return recording(TRUTH, first)(row)

    with pytest.raises(KeyboardInterrupt):
        Searcher(client, name).refine(QUERY, label=interrupted)
    searcher = Searcher(client, name)
    assert len(searcher.refine(QUERY, label=recording(TRUTH, second), budget=3).labels) == 8
    assert not set(first) & set(second)
    assert len(searcher.snapshot().refine(QUERY).labels) == 8
    assert not searcher.refine(-QUERY).labels
    searcher.refine(QUERY, filter="n < 0")
    row = {"pk": first[0], "emb": -VECTORS[first[0]], "n": 0}
    client.upsert(name, row, partition_name="odd" if first[0] % 2 else "even")
    assert len(searcher.refine(QUERY).labels) == 7


@pytest.mark.parametrize(("population", "matches"), [(20, 17), (200, 179), (5000, 4450), (5000, 2500)])
def test_a_95_percent_claim_fails_at_most_5_percent_of_the_time_even_when_peeking(population, matches):
    random, rows = np.random.default_rng(0), np.arange(population) < matches
    # The bound never falls as labels come, so the last one is the highest that any stopping rule could report.
    bounds = [share_lower_bound(random.permutation(rows)[:150], population, 0.05) for _ in range(1000)]
    assert np.mean(np.array(bounds) > matches / population) <= 0.05
    assert np.median(bounds) > matches / population - 0.15


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 100))
def test_the_bound_lies_between_what_was_seen_and_what_is_possible(answers, unseen):
    population = max(1, len(answers) + unseen)
    bound = share_lower_bound(answers, population, 0.05)
    assert sum(answers) <= round(bound * population) <= population - answers.count(False)


@pytest.mark.slow
def test_a_passed_minimum_is_false_at_most_5_percent_of_the_time():
    searcher, random = Searcher.from_vectors(VECTORS), np.random.default_rng(0)
    result, false_claims = searcher.search(QUERY), 0
    for seed in range(200):
        truth = random.random(len(VECTORS)) < 0.88
        certificate = searcher.certify(result, label=truth.__getitem__, min_precision=0.9, budget=60, seed=seed)
        false_claims += certificate.passed and truth[certificate.result.ids].mean() < 0.9
    assert false_claims <= 10


def test_the_loosest_passing_cut_is_found_or_none():
    searcher = Searcher.from_vectors(VECTORS)
    result = searcher.search(QUERY)
    truth = np.isin(np.arange(len(VECTORS)), result.ids[: int(0.72 * len(result.ids))])
    certificate = searcher.certify(result, label=truth.__getitem__, min_precision=0.9, budget=200, seed=0)
    assert certificate.passed
    assert certificate.precision >= 0.9
    assert len(certificate.result.ids) == pytest.approx(0.7 * len(result.ids), abs=2)
    failed = searcher.certify(result, label=lambda row: row % 2 == 0, min_precision=0.9, seed=0)
    assert failed.passed is False
    assert str(failed).startswith("No cut was shown")


def test_labels_that_tuned_the_query_do_not_count():
    searcher, tuned, checked = Searcher.from_vectors(VECTORS[:200]), [], []
    result = searcher.refine(QUERY, label=recording(NEAR, tuned))
    certificate = searcher.certify(result, label=recording(NEAR, checked), budget=10)
    assert not set(tuned) & set(checked)
    assert certificate.labels == len(checked) == 10
    assert searcher.certify(result, label=lambda _: None, budget=10).precision == 0


def test_refining_many_rows_takes_few_passes_and_finds_the_same(monkeypatch):
    vectors, query, near = clustered(30_000, share=0.1)
    searcher, start = Searcher.from_vectors(vectors), query + 1.5 * np.roll(query, 1)
    passes, measure = [], LocalRows.distances
    monkeypatch.setattr(LocalRows, "distances", lambda rows, queries: passes.append(1) or measure(rows, queries))
    shortlisted = f1(searcher.refine(start, label=near.__getitem__).ids, near)
    assert len(passes) < 10
    monkeypatch.setattr(refinement, "ALL_CANDIDATES_ROWS", 10**9)
    assert shortlisted > f1(searcher.refine(start, label=near.__getitem__).ids, near) - 0.02
    assert shortlisted > f1(searcher.search(start).ids, near)


def test_rejected_hits_leave_the_certified_result_and_no_duplicate_takes_their_place():
    searcher, asked = Searcher.from_vectors(np.repeat(VECTORS[:300], 2, axis=0)), []
    result, truth = searcher.search(QUERY, dedupe=0.001), np.arange(600) % 10 > 1
    certificate = searcher.certify(result, label=recording(truth, asked), budget=40, seed=0)
    rejected = {row for row in asked if not truth[row]}
    assert rejected and set(certificate.result.ids) == set(result.ids) - rejected
    assert str(searcher.certify(result, label=lambda _: False, budget=3)).startswith("Nothing can be guaranteed")


@pytest.mark.parametrize(("wrong_every", "target"), [(10**9, 0.9), (20, 0.85), (5, 0.9)])
def test_the_forecast_of_answers_comes_true_if_they_go_on_as_so_far(wrong_every, target):
    result, counter = Searcher.from_vectors(VECTORS).search(QUERY), itertools.count(wrong_every // 2)
    certification = Certification(result, Answers(result, result), seed=0)
    certification.ask(label := lambda _: next(counter) % wrong_every > 0, 20)
    needed = certification.answers_to_reach(target)
    assert (needed is None) == (1 - 1 / wrong_every < target)
    certification.ask(label, 200 if needed is None else needed + 1)
    assert (certification.certificate().precision >= target) == (needed is not None)
