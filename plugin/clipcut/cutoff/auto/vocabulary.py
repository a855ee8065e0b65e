"""Puts every prompt on one scale, by comparing it with everyday words."""

from dataclasses import dataclass

import numpy as np

from clipcut.support.arrays import Floats, unit

_DAMPED_FROM = 10  # a direction is halved if the words vary along it this many times as much as along the average one
_TEXT_LIKENESS = 0.5  # the cosine to the mean word: texts lie above it, and pictures far below
OTHER_KIND = 0.5  # no picture is this far from its nearest pictures, and no text is nearer
_NARROW = 0.7  # the mean word's length: 0.79 to 0.90 for three CLIP models, and 0.47 to 0.61 for four sentence models


@dataclass(frozen=True)
class Vocabulary:
    """`words` holds unit text vectors, shape (words, dimension), and `directions` what `direction` makes of each."""

    words: Floats
    mean: Floats
    whitening: Floats
    directions: Floats
    usual_offset: float

    @classmethod
    def of(cls, words: Floats) -> "Vocabulary":
        mean = words.mean(axis=0)
        offsets = words - mean
        scatter = offsets.T @ offsets
        whitening = np.linalg.inv(scatter / (_DAMPED_FROM * scatter.diagonal().mean()) + np.eye(len(mean)))
        whitening = whitening.astype(np.float32)
        return cls(words, mean, whitening, unit(offsets @ whitening), float(np.linalg.norm(offsets, axis=1).mean()))

    def direction(self, text: Floats) -> Floats:
        """The text's own meaning: without what all words share, and with less of what many share."""
        return unit((text - self.mean) @ self.whitening).astype(np.float32)

    def specificity(self, text: Floats) -> float:
        """Below 0 for a general word such as "person", which lies near the mean word and never scores high."""
        return float(np.log(np.linalg.norm(text - self.mean) / self.usual_offset))

    def describing(self, direction: Floats) -> Floats:
        """The unit blend of the words that lie most along `direction`."""
        scores = self.directions @ direction
        return unit(((scores / scores.std() - 1).clip(0) + 1e-6) @ self.directions)

    def is_text(self, vector: Floats) -> bool:
        return bool(vector @ unit(self.mean) > _TEXT_LIKENESS)

    def may_describe_pictures(self, rows: Floats | None) -> bool:
        """A model of pictures and texts keeps all texts close together, and far from the pictures in `rows`."""
        is_far = rows is None or 1 - np.nan_to_num(rows @ self.words.T).max() > OTHER_KIND
        return bool(np.linalg.norm(self.mean) > _NARROW and is_far)
