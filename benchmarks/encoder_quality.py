"""The figures of docs/quality.md under "Your own encoder".

Usage: python benchmarks/encoder_quality.py pictures WORK SETS_FOLDER    laid out as labelled_sets.py says
       python benchmarks/encoder_quality.py texts SET.json...

A set of texts has `texts`, and `queries`, which gives the indices of the texts that match each query.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np

from cases import Outcome, cases_of, summary
from clipcut import Searcher
from clipcut.defaults import DEFAULT_MODEL
from labelled_sets import read_sets

FOREIGN = ["how to prune roses", "whale songs", "medieval castles", "Why do cats purr?", "oil painting", "glaciers"]


def pictures(work, folder):
    from transformers import AutoTokenizer, SiglipTextModel

    name = "google/siglip2-base-patch16-224"  # the default model, as transformers runs it
    tokenizer, model = AutoTokenizer.from_pretrained(name), SiglipTextModel.from_pretrained(name).requires_grad_(False)

    def embed(texts):
        tokens = tokenizer([text.lower() for text in texts], padding="max_length", max_length=64, return_tensors="pt")
        return model(tokens["input_ids"]).pooler_output.numpy()

    vector_of = cache(lambda text: embed([text]))
    cases = [case for each in read_sets([folder], work, regions=True) for case in cases_of(each)]
    cases = [case for case in cases if "example" not in case.kind]
    shuffled = np.random.default_rng(0).permutation(768)  # the same geometry, in a model that clipcut cannot recognise
    searches = {
        "model=": lambda rows, text: Searcher.from_vectors(rows, model=DEFAULT_MODEL).search(text),
        "encoder=": lambda rows, text: Searcher.from_vectors(rows, encoder=embed, encoder_name=name).search(text),
        "a bare vector": lambda rows, text: Searcher.from_vectors(rows).search(vector_of(text)),
        "of an unknown model": lambda rows, text: Searcher.from_vectors(rows[:, shuffled]).search(
            vector_of(text)[:, shuffled]
        ),
    }
    for label, search in searches.items():
        outcomes = [Outcome(case, search(case.labelled.vectors[case.kept], case.prompt)) for case in cases]
        said, true = np.concatenate([each.chances for each in outcomes]).T
        print(label, summary(outcomes), f"hits' probability {said.mean():.2f}, right {true.mean():.2f}", flush=True)


def texts(*files):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name := "sentence-transformers/all-MiniLM-L6-v2")
    for file in map(Path, files):
        labelled, saved = json.loads(file.read_bytes()), file.with_suffix(".all-MiniLM-L6-v2.npy")
        if not saved.exists():
            np.save(saved, model.encode(labelled["texts"]))
        vectors, rows = np.load(saved), []
        searcher = Searcher.from_vectors(vectors, encoder=model.encode, encoder_name=name)
        for query, relevant in labelled["queries"].items():
            truth, result = np.isin(np.arange(len(vectors)), relevant), searcher.search(query)
            found = np.cumsum(truth[np.argsort(-vectors @ model.encode(query))])
            by_rank = 2 * found / (np.arange(1, len(truth) + 1) + truth.sum())
            right, hits = truth[result.ids].sum(), len(result.ids)
            f1, is_sure = 2 * right / (hits + truth.sum()), result.status != "unsure"
            shares = right / hits if hits else np.nan, right / truth.sum(), is_sure, is_sure and f1 < 0.5
            rows.append((f1, by_rank[9], by_rank.max(), *shares))
        names = ("F1", "nearest 10", "best cut", "precision", "recall", "sure", "wrongly sure")
        empty = sum(not searcher.search(query).ids for query in FOREIGN)
        print(file.stem, dict(zip(names, np.nanmean(rows, axis=0).round(2).tolist(), strict=True)), end=" ")
        print(f"{len(rows)} queries, {len(vectors)} texts; {empty} of {len(FOREIGN)} foreign are empty", flush=True)


if __name__ == "__main__":
    {"pictures": pictures, "texts": texts}[sys.argv[1]](*sys.argv[2:])
