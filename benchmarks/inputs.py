"""Generated inputs, made on first use. No constant of clipcut was chosen on them."""

import os
import time
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from clipcut.defaults import DEFAULT_MODEL
from clipcut.demo.scenes import WEATHERS, draw_scene
from clipcut.encoder import encoder_for, parse_model
from harness import SCRATCH

HITS = {1000: 10, 100_000: 15_000, 1_000_000: 150_000}
"""For each number of rows, how many show fog. They are the first."""

DIMENSION = 768
_FIRST_SEED, _BLOCK_ROWS, _FILES_A_FOLDER = 7000, 10_000, 1000


def new_prompt():
    """It means "fog", and no cache has seen it."""
    return "fog" + "".join(" \t"[int(bit)] for bit in f"{time.time_ns() // 1000 % 2**32:b}")


def photos(size, count):
    """Drawn road scenes with sensor noise, so that their files are as large as photos."""
    if not (folder := SCRATCH / f"photos-{size[0]}-{count}").exists():
        (partial := folder.with_suffix(".partial")).mkdir(exist_ok=True)
        noise = np.random.default_rng(0).normal(0, 4, (size[1], size[0], 1)).astype(np.int16)
        for number in range(count):
            scene = np.asarray(draw_scene(WEATHERS[number % 5], _FIRST_SEED + number).resize(size))
            Image.fromarray((scene + noise).clip(0, 255).astype(np.uint8)).save(
                partial / f"{number:05}.jpg", quality=90
            )
        partial.rename(folder)
    return folder


def picture_of(row):
    return f"{SCRATCH}/files/{row // _FILES_A_FOLDER}/{row}.jpg"


def many_files(count):
    """The folders of the first `count` rows' pictures. Each folder's files are links to one tiny JPEG."""
    for row in range(count):
        if not os.path.exists(path := picture_of(row)):
            if row % _FILES_A_FOLDER:
                os.link(picture_of(row - 1), path)
            else:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                draw_scene("fog", _FIRST_SEED + row).resize((64, 48)).save(path)
    return [os.path.dirname(picture_of(row)) for row in range(0, count, _FILES_A_FOLDER)]


def vectors(start, count, hits):
    """Draws from a Gaussian fitted to the real model's vectors of each weather."""
    random, rows, fog = np.random.default_rng(start), np.arange(start, start + count), WEATHERS.index("fog")
    weathers, result = np.where(rows < hits, fog, (fog + 1 + rows % 4) % 5), np.empty((count, DIMENSION), np.float32)
    for weather, own in enumerate(_scene_vectors()):
        mixes = random.standard_normal(((weathers == weather).sum(), len(own)), np.float32) / len(own) ** 0.5
        result[weathers == weather] = own.mean(axis=0) + mixes @ (own - own.mean(axis=0))
    return result / np.linalg.norm(result, axis=1, keepdims=True)


def varied_vectors(rows):
    """With noise, so that they lie as far apart as photos do, and none is a near-copy of another."""
    noise = np.random.default_rng(0).standard_normal((rows, DIMENSION), np.float32)
    return vectors(0, rows, HITS[rows]) + noise * np.float32(0.4 / DIMENSION**0.5)


def vector_file(rows):
    if not (path := SCRATCH / f"vectors-{rows}.parquet").exists():
        many_files(max(1000, HITS[rows] * 11 // 10))
        schema = pa.schema({"path": pa.string(), "embedding": pa.list_(pa.float32(), DIMENSION)})
        with pq.ParquetWriter(partial := path.with_suffix(".partial"), schema, use_dictionary=False) as writer:
            for start in range(0, rows, _BLOCK_ROWS):
                block = vectors(start, min(_BLOCK_ROWS, rows), HITS[rows])
                paths = [picture_of(start + at) for at in range(len(block))]
                writer.write(
                    pa.table([paths, pa.FixedSizeListArray.from_arrays(block.ravel(), DIMENSION)], schema=schema)
                )
        partial.rename(path)
    return path


def label_file(rows):
    if not (path := SCRATCH / f"labels-{rows}.csv").exists():
        path.write_text("path,labels\n" + "".join(f"{picture_of(n)},{'fog' * (n < HITS[rows])}\n" for n in range(rows)))
    return path


@cache
def _scene_vectors():
    if not (path := SCRATCH / f"scenes-{_FIRST_SEED}.npy").exists():
        tower, seeds = encoder_for(parse_model(DEFAULT_MODEL)).image_tower, range(_FIRST_SEED, _FIRST_SEED + 40)
        np.save(path, [tower.encode([tower.prepare(draw_scene(weather, n)) for n in seeds]) for weather in WEATHERS])
    return np.load(path)
