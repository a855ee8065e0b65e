"""Fits the judge's weights on resampled tasks, and writes them into the package.

It also fits once without each fold of sets, into WORK, so that benchmarks/quality.py can score sets that were left out.

Usage: python benchmarks/fit_judge.py WORK SETS_FOLDER...
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from os import environ
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from clipcut.cutoff.auto import judge
from clipcut.cutoff.auto.signs import CUTS
from judged_tasks import judged_tasks
from labelled_sets import FOLDS, left_out_weights, read_sets

TASKS = 30_000
NETWORKS, WIDTH = 3, 32
STEPS, BATCH = 2500, 96
INPUT_NOISE, WEIGHT_DECAY = 0.35, 0.1  # both strong, since there are few sets and each has its own quirks


def loss_of(outputs, truth):
    """`truth` has the judge's outputs by name, and NaN where one is not defined."""
    predicted, quantiles = judge.named(outputs), torch.tensor(judge.QUANTILES)

    def known_mean(losses, name):
        return (losses * truth[name].isfinite()).mean()

    def cross_entropy(name, logits):
        wanted = truth[name].nan_to_num().expand_as(logits)
        return known_mean(binary_cross_entropy_with_logits(logits, wanted, reduction="none"), name)

    def pinball(name, values):
        errors = truth[name].nan_to_num() - values
        return known_mean(torch.maximum(quantiles * errors, (quantiles - 1) * errors), name)

    return (
        4 * cross_entropy("f_scores", predicted["f_scores"])
        + 0.5 * cross_entropy("any_match", predicted["any_match"].mean(-2, keepdim=True))
        + 0.5 * cross_entropy("good", predicted["good"])
        + cross_entropy("chance", predicted["chance"])
        + 2 * pinball("precision", predicted["precision"].sigmoid())
        + 2 * pinball("recall", predicted["recall"].sigmoid())
        + 0.2 * pinball("log_matches_a_hit", predicted["log_matches_a_hit"])
    )


def fit(tasks):
    """The weights of several networks from different starts, stacked along the first axis."""
    torch.manual_seed(0)
    truth = {name: torch.tensor(np.array([each[name] for each in tasks], np.float32)) for name in judge.OUTPUTS}
    signs = torch.tensor(np.array([each["signs"] for each in tasks]))
    fixed = {"centre": signs.mean((0, 1)), "scale": signs.std((0, 1)) + 1e-3}
    return _stacked([_fit_one(signs, truth, fixed) for _ in range(NETWORKS)], fixed)


def _fit_one(signs, truth, fixed):
    count, outputs = signs.shape[-1], sum(judge.OUTPUTS.values())
    shapes = {"first": (count, WIDTH), "context": (WIDTH, WIDTH), "second": (WIDTH, WIDTH), "output": (WIDTH, outputs)}
    weights = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name}_bias": torch.zeros(1, shapes[name][1]) for name in ("first", "second", "output")}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(signs), [BATCH])
        # One shift for all of a task's cuts, as another set or model would shift them.
        noise = INPUT_NOISE * fixed["scale"] * torch.randn(BATCH, 1, count)
        outputs = judge.network(weights | fixed, signs[batch] + noise, silu)
        optimiser.zero_grad()
        loss_of(outputs, {name: values[batch] for name, values in truth.items()}).backward()
        optimiser.step()
        schedule.step()
    return weights


def _stacked(networks, fixed):
    stacked = {name: torch.stack([each[name] for each in networks]) for name in networks[0]}
    return {name: values.detach().numpy() for name, values in (stacked | fixed).items()}


def write_weights(path, tasks):
    weights = {}
    for kind in ("prompt", "example"):
        fitted = fit([each for each in tasks if each["judge"] == kind])
        weights |= {f"{kind}.{name}": values for name, values in fitted.items()}
    np.savez(path, **weights)


def main():
    work, folders = Path(sys.argv[1]), sys.argv[2:]
    sets = [each for each in read_sets(folders, work) if each.fold is not None]
    environ["OMP_NUM_THREADS"] = "1"  # for the workers, which take a core each
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        folds = [[each for each in sets if each.fold == fold] for fold in range(FOLDS)]
        by_fold = list(pool.map(partial(judged_tasks, tasks_a_set=TASKS // len(sets)), folds))
        print(f"{sum(map(len, by_fold)):,} rankings of {CUTS} cuts from {len(sets)} sets", flush=True)
        paths = {judge.WEIGHTS_FILE: None} | {left_out_weights(work, fold): fold for fold in range(FOLDS)}
        kept = [[task for at in range(FOLDS) if at != left_out for task in by_fold[at]] for left_out in paths.values()]
        list(pool.map(write_weights, paths, kept))


if __name__ == "__main__":
    main()
