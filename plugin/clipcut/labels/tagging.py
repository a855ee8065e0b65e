"""Tags every row of a selection, with the searches sharing their passes and their saved labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from clipcut.cutoff.groups import fit_group
from clipcut.errors import InputError
from clipcut.labels.answers import Answers
from clipcut.labels.refinement import Refinement
from clipcut.search.membership import Thinning
from clipcut.search.query.reading import prepare
from clipcut.search.result import SearchResult, finish
from clipcut.search.scan import Scope, fields_of
from clipcut.search.selection import Selection
from clipcut.search.tags import Tags
from clipcut.store.protocol import read_vectors
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints, unit
from clipcut.support.text import listed, normalised

MAX_PROMPTS = 200
_SPREAD_ROWS, _NEAREST_ROWS, _LABELLED_ROWS = 1500, 20, 300


def tag(selection: Selection, groups: Mapping[str, Sequence[str]], tags: Sequence[str]) -> Tags:
    members, tags = {name: listed(each) for name, each in groups.items()}, listed(tags)
    prompts = checked_prompts(members, tags)
    results = dict(zip(prompts, _results(selection, prompts), strict=True))
    with progress.step("Choosing among each group", len(members)) as advance:
        chosen = {}
        for name, each in members.items():
            chosen[name] = _choose(selection, [results[member] for member in each])
            advance(1)
    selection.rows.release()
    return Tags(
        **fields_of(selection.scope, Scope),
        members=members,
        chosen=chosen,
        matching={name: results[name].matching for name in tags},
        statuses={prompt: result.status for prompt, result in results.items()},
        labels={prompt: len(result.labels) for prompt, result in results.items()},
        _reader=selection.rows,
    )


def checked_prompts(groups: Mapping[str, Sequence[str]], tags: Sequence[str]) -> list[str]:
    if not groups and not tags:
        raise InputError("Give at least one tag, or one group such as weather=fog,rain,snow.")
    for name, members in groups.items():
        _check_distinct(members, f"The group {name!r}")
        if len(members) < 2:
            raise InputError(f"The group {name!r} needs two members or more, such as fog,rain. For one, use a tag.")
    _check_distinct([*groups, *tags], "The list of groups and tags")
    prompts = list(dict.fromkeys([*tags, *(member for members in groups.values() for member in members)]))
    if len(prompts) > MAX_PROMPTS:
        raise InputError(f"There are {len(prompts):,} tags and members, past the limit of {MAX_PROMPTS}.")
    return prompts


def _check_distinct(names: Sequence[str], where: str) -> None:
    seen = set()
    for name in names:
        if not isinstance(name, str) or not normalised(name):
            raise InputError(f"{where} holds {name!r}, which is not a name.")
        if normalised(name) in seen:
            raise InputError(f"{where} names {name!r} twice.")
        seen.add(normalised(name))


def _results(selection: Selection, prompts: Sequence[str]) -> list[SearchResult]:
    """What `refine` gives for a prompt with labels, and `search` for any other."""
    return [
        Refinement(selection, [("query", prompt)], scan).result()
        if Answers(scan, selection.rows).given
        else finish(scan, selection.rows, {}, Thinning(), ())
        for prompt, scan in zip(prompts, selection.scan_each(prompts), strict=True)
    ]


def _choose(selection: Selection, results: Sequence[SearchResult]) -> Ints:
    """Each row's member, by its index. One past the last means none."""
    rows, none = selection.rows, len(results)
    allowed = np.ones((len(rows.keys), none + 1), dtype=bool)
    for at, result in enumerate(results):
        allowed[[position for position, matches in result.labels.items() if not matches], at] = False
    confirmed = np.zeros_like(allowed)
    for at, result in enumerate(results):
        confirmed[[position for position, matches in result.labels.items() if matches], at] = True
    allowed = np.where(confirmed.any(axis=1, keepdims=True), confirmed, allowed)
    if not len(sample := _sample(results)):
        return np.full(len(rows.keys), none)
    vectors = read_vectors(rows, sample, "A group")
    exists = np.isfinite(vectors[:, 0])
    directions = np.array([_direction(selection, result, vectors[exists]) for result in results])
    are_found = np.array([result.matching.any() for result in results])
    rule = fit_group(vectors[exists], directions, selection.encoders.vocabulary(), allowed[sample[exists]], are_found)
    asked = np.r_[rule.weights, rule.directions]
    lengths = np.linalg.norm(asked, axis=1, keepdims=True)
    products = (1 - rows.distances(np.where(lengths > 0, unit(asked), unit(directions[0])))) * lengths
    return rule.choose(products.T, allowed)


def _sample(results: Sequence[SearchResult]) -> Ints:
    """Rows from all over, by rank so that their order plays no part, with each member's nearest and labelled ones."""
    usable = np.flatnonzero(np.isfinite(results[0].distances))
    ranked = [usable[np.argsort(result.distances[usable], kind="stable")] for result in results]
    spread = ranked[0][np.linspace(0, len(usable) - 1, min(len(usable), _SPREAD_ROWS)).astype(np.intp)]
    labelled = [list(result.labels)[-_LABELLED_ROWS // len(results) :] for result in results]
    return np.unique(np.concatenate([spread, *(each[:_NEAREST_ROWS] for each in ranked), *labelled]).astype(np.intp))


def _direction(selection: Selection, result: SearchResult, sample: Floats) -> Floats:
    """The prompt's own or, where labels have taught a better one, that one on the same scale."""
    own, taught = prepare(str(result.prompt), "auto", selection.encoders).vector, result.cutoff.vector
    if result.cutoff.method != "refine" or taught is None:
        return own
    return taught * float((sample @ own).std() + 1e-6) / float((sample @ taught).std() + 1e-6)
