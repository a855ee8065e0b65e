"""What the judge learns from: the signs of a task's candidate cuts, and how good each cut truly is."""

import zlib
from functools import cache

import numpy as np

from clipcut.cutoff.auto.copies import without_crowds
from clipcut.cutoff.auto.decision import BETAS
from clipcut.cutoff.auto.example import ExampleQuery
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.cutoff.auto.signs import can_read, read_signs
from clipcut.cutoff.ranking import Ranking
from clipcut.encoder import TEMPLATES, encoder_for, parse_model
from clipcut.search.query.encoders import vocabulary_of
from clipcut.support.arrays import unit
from tasks import TaskMaker

PHRASES = ("an image that shows {}", "{} can be seen in this scene", "pictures of {}", "there is a {} somewhere")
_WEIGHT_OF_GROUP = {"objects": 1.4, "scenes": 0.7, "vectors": 1.0}  # a set of one class a picture varies less


def judged_tasks(sets, tasks_a_set):
    """`sets` are those of one fold."""
    judged = []
    for own in sets:
        random = np.random.default_rng(zlib.crc32(f"{own.name} {own.group} {own.model}".encode()))
        words = vocabulary_of(encoder_for(parse_model(own.model)))
        peers = [each for each in sets if each.model == own.model]
        directions = {label: words.direction(_text(own.model, label)) for each in peers for label in each.prompts}
        maker = TaskMaker(own, [each for each in peers if each.name != own.name], directions, random)
        for _ in range(int(tasks_a_set * _WEIGHT_OF_GROUP[own.group])):
            task = maker.draw()
            judged += _as_prompt(task, PromptQuery(_varied_text(own.model, task.prompt, random), words), random)
            if task.examples is not None and random.random() < 0.7:
                known_words = words if random.random() < 0.75 else None
                judged += _as_example(task, ExampleQuery(task.examples, known_words))
    return judged


@cache
def _text(model, prompt, templates=TEMPLATES):
    return unit(encoder_for(parse_model(model)).prompt(prompt, templates).mean(axis=0))


def _varied_text(model, prompt, random):
    """Mostly the label; sometimes a sentence around it, or its bare vector as a user would pass it."""
    if (draw := random.random()) < 0.12:
        return _text(model, PHRASES[len(prompt) % len(PHRASES)].format(prompt))
    return _text(model, prompt, ("{}",)) if draw < 0.2 else _text(model, prompt)


def _ranking(task, vector):
    return without_crowds(Ranking(vector, task.rows.distances(vector[None])[0], task.rows))


def _turned(ranking, vector):
    return ranking.turned(vector, ranking.source.distances(vector[None])[0])


def _as_prompt(task, query, random):
    ranking = _ranking(task, query.vector)
    # The turn is drawn blindly. One that followed the true number of matches would give that number away.
    if can_read(ranking) and random.random() < 0.5:
        ranking = _turned(ranking, query.turned(ranking, min(1, random.uniform(0.1, 1.5))))
    return _judged("prompt", task, ranking, query.subject)


def _as_example(task, query):
    if not can_read(ranking := _ranking(task, query.vector)):
        return []
    subject, vector = query.read(ranking)
    return _judged("example", task, _turned(ranking, vector), subject)


def _judged(judge, task, ranking, subject):
    counts = np.isfinite(ranking.by_row) & np.isfinite(task.truth)
    if not can_read(ranking) or counts.sum() < 2:
        return []
    signs, order = read_signs(ranking, subject), np.argsort(ranking.by_row[counts])
    truth, distances = task.truth[counts][order], ranking.by_row[counts][order]
    found_by = np.r_[0, np.cumsum(truth)]
    hits = np.searchsorted(distances, signs.thresholds, side="right").clip(1)[:, None]
    found, matches = found_by[hits], truth.sum() or np.nan
    weights = np.array(list(BETAS.values())) ** 2
    reach = 1 + np.minimum(hits, len(truth) - hits) // 10
    low, high = (hits - reach).clip(0), (hits + reach).clip(max=len(truth))
    outcomes = {
        "any_match": np.full((1, 1), truth.any()),
        "f_scores": (1 + weights) * found / (weights * matches + hits),
        "good": np.heaviside(2 * found / (matches + hits) - 0.5, 1),
        "chance": (found_by[high] - found_by[low]) / (high - low),
        "precision": found / hits,
        "recall": found / matches,
        "log_matches_a_hit": np.log(matches / hits),
    }
    return [{"judge": judge, "kind": task.kind, "signs": signs.values} | outcomes]
