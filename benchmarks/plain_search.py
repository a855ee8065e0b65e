"""The peer: the paper's search, written plainly with open_clip, pymilvus and SciPy.

Usage: python benchmarks/plain_search.py URI COLLECTION PROMPT [warm]
It prints the hits or, with "warm", the median seconds of up to three later searches: for its text, and for the rest.
"""

import contextlib
import sys
import time

import numpy as np
import open_clip
import torch
from pymilvus import MilvusClient
from scipy.optimize import curve_fit
from transformers import PreTrainedConfig


def bell(x, height, mean, deviation):
    return height * np.exp(-0.5 * ((x - mean) / deviation) ** 2)


class PlainSearch:
    def __init__(self, uri, name):
        self.model = open_clip.create_model("ViT-B-16-SigLIP2", pretrained="webli").eval()
        self.tokenizer = open_clip.get_tokenizer("ViT-B-16-SigLIP2", config=PreTrainedConfig())
        self.client, self.name, self.is_lite = MilvusClient(uri), name, uri.endswith(".db")
        self.client.load_collection(name)
        self.rows = self.client.get_collection_stats(name)["row_count"] if self.is_lite else None

    def hits(self, vector):
        if self.is_lite:
            options = {"output_fields": ["id"], "search_params": {"metric_type": "COSINE"}}
            return self.client.search(self.name, [vector], limit=self.rows, **options)[0]
        pages = self.client.search_iterator(self.name, [vector], batch_size=16_384, output_fields=["id"])
        return [hit for page in iter(lambda: pages.next() or None, None) for hit in page]

    @torch.inference_mode()
    def encode(self, prompt):
        return self.model.encode_text(self.tokenizer([prompt]), normalize=True)[0].tolist()

    def search(self, vector):
        hits = self.hits(vector)
        distances = 1 - np.array([hit["distance"] for hit in hits])
        density, edges = np.histogram(distances, 100, density=True)
        centres, start = (edges[1:] + edges[:-1]) / 2, [1, distances.mean(), distances.std()]
        with contextlib.suppress(RuntimeError):
            curve_fit(lambda x, *p: bell(x, *p[:3]) + bell(x, *p[3:]), centres, density, start * 2)
        _, mean, deviation = curve_fit(bell, centres, density, start)[0]
        return [
            hit["id"] for hit, distance in zip(hits, distances, strict=True) if distance <= mean - 2 * abs(deviation)
        ]


if __name__ == "__main__":
    plain = PlainSearch(*sys.argv[1:3])
    vector = plain.encode(sys.argv[3])
    found = plain.search(vector) if plain.is_lite or not sys.argv[4:] else []  # a server is warm already
    if sys.argv[4:]:
        runs = []
        while len(runs) < 3 and np.sum(runs) < 30:
            start, vector, encoded = time.perf_counter(), plain.encode(sys.argv[3]), time.perf_counter()
            plain.search(vector)
            runs.append([encoded - start, time.perf_counter() - encoded])
        found = np.median(runs, axis=0)
    print(*found, sep="\n")
