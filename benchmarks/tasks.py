"""Searches with known answers, made by resampling labelled sets to many sizes, prevalences and kinds of collection."""

from dataclasses import dataclass

import numpy as np

from clipcut.support.arrays import unit

MOST_ROWS = 200_000
_MOST_REAL_ROWS = 3000
_OFFSETS = 300
SHARES = {
    "as labelled": 0.3,
    "any prevalence": 0.13,
    "rare": 0.13,
    "removed": 0.13,
    "foreign": 0.1,
    "large": 0.09,
    "one camera": 0.06,
    "one drive": 0.06,
}


class Rows:
    """Real vectors, as a store gives them."""

    def __init__(self, vectors):
        self._vectors = vectors

    def distances(self, queries):
        return 1 - queries @ self._vectors.T

    def vectors(self, positions):
        return self._vectors[positions]


class VariedRows:
    """Real vectors, each used many times with another small offset. They are never all held in memory."""

    score_error = 0.0

    def __init__(self, real, index, offsets, chosen):
        self._real, self._index, self._offsets, self._chosen = real, index, offsets, chosen
        self.keys = np.arange(len(index))
        products = (real @ offsets.T)[index, self._chosen]
        self._lengths = np.sqrt(1 + 2 * products + (offsets**2).sum(axis=1)[self._chosen])

    def distances(self, queries):
        scores = (queries @ self._real.T)[:, self._index] + (queries @ self._offsets.T)[:, self._chosen]
        return 1 - scores / self._lengths

    def vectors(self, positions):
        return unit(self._real[self._index[positions]] + self._offsets[self._chosen[positions]])

    def part(self, positions):
        return VariedRows(self._real, self._index[positions], self._offsets, self._chosen[positions])


def varied_rows(vectors, index, rest, variation, random):
    """The offsets are differences between the `rest`, which do not match, so that none carries the prompt."""
    first, second = vectors[random.choice(rest, (2, _OFFSETS))]
    real, index = np.unique(index, return_inverse=True)
    offsets = np.float32(variation / 2**0.5) * (first - second)
    return VariedRows(vectors[real], index, offsets, random.integers(_OFFSETS, size=len(index)))


@dataclass
class Task:
    """`truth` is 1 for a match, 0 for any other row, and NaN for one that counts neither way."""

    kind: str
    prompt: str
    rows: Rows | VariedRows
    truth: np.ndarray
    examples: np.ndarray | None
    """The vectors of a few pictures that show the prompt, where there are such."""


class TaskMaker:
    """Draws tasks from one set. `others` are sets of its fold, which lend unrelated rows and prompts."""

    def __init__(self, own, others, directions, random):
        self.own, self.others, self.directions, self.random = own, others, directions, random

    def draw(self):
        kind = self.random.choice(list(SHARES), p=list(SHARES.values()))
        is_foreign = kind == "foreign" or (kind in ("large", "one camera", "one drive") and self._chance(0.2))
        prompt, shown = self._foreign_prompt() if is_foreign else self._own_prompt()
        vectors, truth = self.own.vectors, self.own.truth(prompt)
        if kind not in ("one camera", "one drive") and not is_foreign and self._chance(0.2):
            vectors, truth = self._mixed(vectors, truth, prompt)
        matches, rest = np.flatnonzero(truth == 1), np.flatnonzero(truth == 0)
        index, variation = getattr(self, "_" + kind.replace(" ", "_"))(vectors, matches, rest)
        if len(index) < 5:
            return self.draw()
        return Task(kind, prompt, self._rows(vectors, index, rest, variation), truth[index], self._examples(shown))

    def _as_labelled(self, vectors, matches, rest):
        size = self._log_uniform(8, 300) if self._chance(0.15) else self._log_uniform(250, _MOST_REAL_ROWS)
        return self._some(np.arange(len(vectors)), size), 0

    _foreign = _as_labelled

    def _any_prevalence(self, vectors, matches, rest):
        share = self.random.uniform(0.3, 0.95) if self._chance(0.4) else self._log_uniform(0.005, 0.5)
        size = min(self._log_uniform(50, _MOST_REAL_ROWS), len(matches) / share, len(rest) / (1 - share))
        return np.r_[self._some(matches, max(1, size * share)), self._some(rest, size * (1 - share))], 0

    def _rare(self, vectors, matches, rest):
        few = self._some(matches, self._log_uniform(1, 16))
        return np.r_[few, self._some(rest, self._log_uniform(150, _MOST_REAL_ROWS))], 0

    def _removed(self, vectors, matches, rest):
        return self._some(rest, self._log_uniform(20 if self._chance(0.2) else 150, _MOST_REAL_ROWS)), 0

    def _large(self, vectors, matches, rest):
        size, share = self._log_uniform(3000, MOST_ROWS), self._log_uniform(0.0001, 0.05) * self._chance(0.8)
        share = self.random.uniform(0.02, 0.95) if share and self._chance(0.35) else share
        pools = [(self._some(matches, 1000), np.ceil(size * share)), (self._some(rest, 2000), size * (1 - share))]
        index = np.concatenate([np.resize(pool, int(count)) for pool, count in pools if len(pool)])
        return index, self._log_uniform(0.08, 0.6)

    def _one_camera(self, vectors, matches, rest):
        """Rows that resemble one another, each seen several times."""
        alike = self._alike(vectors, rest, self._log_uniform(20, 300), share_without=0.3)
        repeats = self.random.geometric(1 / self._log_uniform(1, 15), len(alike))
        return np.repeat(alike, repeats), self._log_uniform(0.08, 0.4)

    def _one_drive(self, vectors, matches, rest):
        """A few scenes, each seen for seconds."""
        alike = self._alike(vectors, rest, 30, share_without=0.6)
        scenes = self._some(alike, self._log_uniform(1, 6))
        return self.random.choice(scenes, int(self._log_uniform(20, 600))), self._log_uniform(0.1, 0.5)

    def _alike(self, vectors, rest, count, share_without):
        """The rows nearest a random one. A narrow collection lacks most things, so it often gets no match."""
        pool = rest if self._chance(share_without) else np.arange(len(vectors))
        return pool[np.argsort(-vectors[pool] @ vectors[self.random.choice(pool)])[: int(count)]]

    def _rows(self, vectors, index, rest, variation):
        return varied_rows(vectors, index, rest, variation, self.random) if variation else Rows(vectors[index])

    def _own_prompt(self):
        prompt = self.random.choice(self.own.prompts)
        return prompt, self.own.vectors[self.own.truth(prompt) == 1] if self.own.group != "objects" else None

    def _foreign_prompt(self):
        for other in self.random.permutation(self.others)[: self._chance(0.6)]:
            prompt = self.random.choice(other.prompts)
            shown = other.vectors[other.truth(prompt) == 1]
            if self._lacks(self.own, prompt, shown):
                return prompt, shown
        return self.random.choice(self.own.foreign), None

    def _mixed(self, vectors, truth, prompt):
        for other in self.random.permutation(self.others)[:2]:
            if self._lacks(other, prompt, self.own.vectors[self.own.truth(prompt) == 1]):
                lent = self._some(other.vectors, self._log_uniform(100, 1500))
                vectors, truth = np.r_[vectors, lent], np.r_[truth, np.zeros(len(lent))]
        return vectors, truth

    def _lacks(self, labelled, prompt, matches):
        """A set has no labels for another's prompt. It is taken to lack it if hardly a row scores as matches do."""
        direction = self.directions[prompt]
        as_high = labelled.vectors @ direction > np.median(matches @ direction)
        return prompt not in labelled.prompts and as_high.mean() <= 0.001

    def _examples(self, shown):
        return None if shown is None else self._some(shown, self.random.choice([1, 1, 1, 2, 2, 3, 6]))

    def _some(self, rows, count):
        return rows[self.random.permutation(len(rows))[: int(count)]]

    def _chance(self, share):
        return int(self.random.random() < share)

    def _log_uniform(self, low, high):
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))
