"""The cost of the steps that have no peer, at the sizes that users bring.

Usage: python benchmarks/scale.py [fit] [files] [vectors]
"""

import json
import os
import shutil
import sys

import numpy as np
from PIL import Image

from clipcut import Searcher, cache, find_cutoff
from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import encoder_for, parse_model
from clipcut.queries import prepare
from clipcut.scan import find_cutoffs
from harness import CLIPCUT, SCRATCH, SERVER, generated_vectors, median_time, process, report, timed

TINY_MODEL = {
    "embed_dim": 512,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 8, "width": 64, "heads": 1, "layers": 1},
}


def fit():
    encoder = encoder_for(parse_model(DEFAULT_MODEL))
    encoder.prompt(" " * (os.getpid() % 9000) + "load the model")
    for entry in cache.folder().glob("vocabulary-*"):
        entry.unlink()
    report("the vocabulary, once for a model", timed(encoder.vocabulary))
    for rows in (100_000, 750_000):
        fit_rows(rows)


def fit_rows(rows):
    searcher, truth = Searcher.from_vectors(generated_vectors(rows)), np.arange(rows) % 5 == 2
    selection, result = searcher.select(), searcher.search("fog")
    method = prepare("fog", "auto", selection.model, selection.rows.layout)
    passes = 2 * median_time(lambda: selection.rows.distances(method.vector[None]), 9)
    report(f"{rows:,}: find_cutoff", median_time(lambda: find_cutoff(result.distances), 9))
    whole = median_time(lambda: find_cutoffs(selection.rows, [method], "balanced"), 9)
    report(f"{rows:,}: auto for a prompt, less its two passes", whole - passes)
    report(f"{rows:,}: one round of refine", timed(lambda: searcher.refine("fog", label=truth.__getitem__)) / 40)
    report(f"{rows:,}: dedupe {len(result.ids):,} hits", timed(lambda: searcher.search("fog", dedupe=True)))


def ingest(label, uri, *arguments):
    subcommand = ("--uri", uri, "--collection", "clipcut_bench_ingest")
    process(*CLIPCUT, "drop", "--yes", *subcommand, ok=(0, 1))
    for run in ("", ", again"):
        seconds, megabytes, _ = process(*CLIPCUT, "ingest", *arguments, *subcommand)
        report(f"{'server' if uri == SERVER else 'Lite'}: {label}{run}", seconds, megabytes=megabytes)
    process(*CLIPCUT, "drop", "--yes", *subcommand)


def files():
    """Through a tiny untrained model, so that all but the model's arithmetic is measured, in minutes."""
    import open_clip
    from safetensors.torch import save_file

    (model := SCRATCH / "tiny-model").mkdir(exist_ok=True)
    (model / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_MODEL}))
    save_file(open_clip.CLIP(**TINY_MODEL).state_dict(), model / "open_clip_model.safetensors")
    Image.effect_noise((64, 48), 50).save(picture := SCRATCH / "small.jpg")
    for count in (1000, 100_000):
        if not (folder := SCRATCH / f"files-{count}").exists():
            for number in range(count):
                (folder / str(number // 1000)).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(picture, folder / str(number // 1000) / f"{number}.jpg")
        for uri in filter(None, [SERVER, SCRATCH / "scale.db"]):
            ingest(f"{count:,} small files", uri, folder, "--model", model)


def vectors():
    np.save(path := SCRATCH / "million.npy", generated_vectors(1_000_000))
    for uri in filter(None, [SERVER, SCRATCH / "scale.db"]):
        ingest("1,000,000 ready-made vectors", uri, path, "--model", DEFAULT_MODEL)


if __name__ == "__main__":
    for step in (fit, files, vectors):
        if step.__name__ in sys.argv[1:] or not sys.argv[1:]:
            step()
