"""A small network that reads the signs of all candidate cuts, and predicts how good each one is.

benchmarks/fit_judge.py fits its weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from clipcut.cutoff.auto.decision import BETAS
from clipcut.support.arrays import Floats, sigmoid

Kind = Literal["prompt", "example"]

WEIGHTS_FILE = Path(__file__).with_name("judge.npz")
QUANTILES = (0.1, 0.5, 0.9)
OUTPUTS = {
    "any_match": 1,
    "f_scores": len(BETAS),
    "good": 1,
    "chance": 1,
    "precision": len(QUANTILES),
    "recall": len(QUANTILES),
    "log_matches_a_hit": len(QUANTILES),
}
"""The network's outputs for each cut, in order, with their widths."""


@dataclass(frozen=True)
class Prediction:
    """Each array has a row for each cut. All but `chance` and `precision` assume that some row matches."""

    any_match: float
    """The chance that any row matches."""
    f_scores: Floats
    """The expected F-beta, for each of BETAS."""
    good: Floats
    """The chance that F1 is at least 0.5."""
    chance: Floats
    """The chance that a row at the cut matches."""
    precision: Floats
    """This and the next two have a column for each of QUANTILES."""
    recall: Floats
    matches_a_hit: Floats


def judge(kind: Kind, signs: Floats) -> Prediction:
    """`signs` has the shape (cuts, signs). The weights hold several networks, whose outputs are averaged."""
    outputs = named(network(load_weights(WEIGHTS_FILE)[kind], signs, _silu).mean(axis=0).astype(np.float64))
    return Prediction(
        float(sigmoid(outputs["any_match"].mean())),
        sigmoid(outputs["f_scores"]),
        sigmoid(outputs["good"][:, 0]),
        sigmoid(outputs["chance"][:, 0]),
        np.sort(sigmoid(outputs["precision"])),
        np.sort(sigmoid(outputs["recall"])),
        np.sort(np.exp(outputs["log_matches_a_hit"].clip(-20, 20))),
    )


def network(weights: Mapping[str, Any], signs: Any, activation: Any) -> Any:
    """Two hidden layers, of which the second also sees the mean over all cuts. Takes NumPy arrays or torch tensors."""
    standard = ((signs - weights["centre"]) / weights["scale"]).clip(-5, 5)
    first = activation(standard @ weights["first"] + weights["first_bias"])
    context = first.mean(-2)[..., None, :] @ weights["context"]
    second = activation(first @ weights["second"] + context + weights["second_bias"])
    return second @ weights["output"] + weights["output_bias"]


def named(outputs: Any) -> dict[str, Any]:
    ends = np.cumsum(list(OUTPUTS.values())).tolist()
    return {name: outputs[..., end - width : end] for (name, width), end in zip(OUTPUTS.items(), ends, strict=True)}


@cache
def load_weights(path: Path) -> dict[str, dict[str, Floats]]:
    """The file's keys are KIND.NAME."""
    weights: dict[str, dict[str, Floats]] = {}
    with np.load(path) as stored:
        for key, values in stored.items():
            kind, name = key.split(".")
            weights.setdefault(kind, {})[name] = values
    return weights


def _silu(values: Floats) -> Floats:
    return values * sigmoid(values)
