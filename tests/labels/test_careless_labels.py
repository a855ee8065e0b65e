"""One-sided and mistaken labels, and labels on a compound query."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.labels.compound import labels_by_term, whole_margins
from clipcut.labels.refinement import Refinement
from helpers import SHARED, clustered, cosine_distances, f1, needs_shared

CASES = [("road-weather", "fog"), ("road-weather", "snow"), ("intel-scenes", "glacier"), ("clothing", "shirt")]


def hits_after(searcher, query, labels):
    refinement = Refinement(searcher.select(), [("query", query)])
    refinement.answers.set(labels)
    return refinement.result().ids


@pytest.fixture(params=CASES, ids=" ".join)
def case(request):
    name, prompt = request.param
    data = np.load(SHARED / f"quality/sets/{name}.npz")
    truth = np.array([prompt in labels.split("|") for labels in data["labels"]])
    searcher = Searcher.from_vectors(data["vectors"], model=FAST_MODEL)
    hits = np.random.default_rng(0).permutation(searcher.search(prompt).ids)
    assert truth[hits].sum() > 50
    return searcher, prompt, truth, hits


@needs_shared
@pytest.mark.slow
def test_one_sided_labels_cost_next_to_nothing(case):
    searcher, prompt, truth, hits = case
    right, wrong = hits[truth[hits]].tolist(), hits[~truth[hits]].tolist()
    for count in (1, 5, 40):
        rejections, confirmations = dict.fromkeys(wrong[:count], False), dict.fromkeys(right[:count], True)
        assert set(hits_after(searcher, prompt, rejections)) == set(hits) - set(rejections)
        for labels in (confirmations, rejections | {right[0]: True}):
            assert f1(hits_after(searcher, prompt, labels), truth) > f1(hits, truth) - 0.08


@needs_shared
@pytest.mark.slow
def test_one_mistake_does_not_swing_a_set_and_a_tenth_of_them_still_teach(case):
    searcher, prompt, truth, hits = case
    random, nearest = np.random.default_rng(0), searcher.search(prompt).ids[0]
    stranger = int(random.choice(np.setdiff1d(np.flatnonzero(~truth), hits)))
    for labels in ({}, searcher.refine(prompt, label=truth.__getitem__).labels):
        before = set(hits_after(searcher, prompt, labels))
        for mistake in ({nearest: False}, {stranger: True}):
            assert len(before ^ set(hits_after(searcher, prompt, labels | mistake))) < 0.15 * len(before)
    careless = truth ^ (random.random(len(truth)) < 0.1)
    assert f1(searcher.refine(prompt, label=careless.__getitem__).ids, truth) > f1(hits, truth) - 0.04


def test_rejecting_the_nearest_hits_keeps_the_rest_until_a_spread_of_those_is_rejected_too():
    vectors, query, _ = clustered(2000)
    searcher = Searcher.from_vectors(vectors)
    hits = searcher.search(query).ids
    assert hits_after(searcher, query, dict.fromkeys(hits[:50], False)) == hits[50:]
    nothing = searcher.refine(query, label=lambda _: False)
    assert (nothing.ids, nothing.status) == ([], "no_match")


@given(st.lists(st.sampled_from(["or", "and", "not"]), max_size=4), st.booleans(), st.integers(0, 2**32))
def test_the_terms_labels_add_up_to_the_label_on_the_whole(further, matches, seed):
    roles = ["query", *further]
    margins = np.random.default_rng(seed).normal(size=(len(roles), 1))
    for at, labels in enumerate(labels_by_term(roles, margins.copy(), {7: matches})):
        margins[at] = {True: 9, False: -9}.get(labels.get(7), margins[at])
    assert (whole_margins(roles, margins)[0] > 0) == matches


def test_labels_on_a_compound_query_improve_it_and_leave_it_a_combination_of_cutoffs():
    (first, second, hidden, common), random = np.eye(32)[:4], np.random.default_rng(0)
    has_first = random.random(3000) < 0.5
    vectors = random.normal(0, 0.1, (3000, 32)) * (1 + 2 * second + 2 * hidden) + np.outer(has_first, first) + common
    searcher, truth, vague = Searcher.from_vectors(vectors), has_first & (vectors @ second < 0.15), second + hidden
    taught = searcher.refine(first, not_=[vague], label=truth.__getitem__, budget=60)
    assert f1(taught.ids, truth) > max(0.9, f1(searcher.search(first, not_=[vague]).ids, truth) + 0.05)
    wanted, unwanted = (cosine_distances(vectors, t.cutoff.vector) <= t.cutoff.threshold for t in taught.all_terms)
    assert set(taught.ids) - set(taught.labels) == set(np.flatnonzero(wanted & ~unwanted)) - set(taught.labels)
