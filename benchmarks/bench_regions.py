"""What regions cost: an ingest of 720p pictures, and a search of 20,000, each beside the same without regions.

The "peer" of each row is clipcut without regions, so 0.25x is four times as long.
"""

from functools import partial

import numpy as np

import clipcut
import inputs
from clipcut.defaults import DEFAULT_MODEL
from clipcut.demo.scenes import WEATHERS, draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.regions import RegionEncoder
from clipcut.store.connection import connected
from clipcut.store.region_rows import REGIONS_A_PICTURE, region_row
from clipcut.store.writer import Writer
from harness import CLIPCUT, SCRATCH, SERVER, call, command, new_path, process, timed, wanted

PICTURES, ROWS, SERVER_ROWS, NAME = 48, 20_000, 4000, "clipcut_bench"
_BLOCK_ROWS = 2000


def ingest():
    if wanted(case := f"{PICTURES} 720p pictures: ingest_images(), regions"):
        folder = inputs.photos((1280, 720), PICTURES)
        work = partial(clipcut.ingest_images, collection="frames", sources=folder)
        work(new_path(".db"), sources=next(folder.iterdir()))  # loads the model and Milvus Lite
        call(case, lambda: work(new_path(".db"), regions=True), lambda: timed(lambda: work(new_path(".db"))))


def fill(uri, rows):
    """Each picture blends the real vectors of two drawn scenes, with noise. Its twin collection has no regions."""
    encoder = RegionEncoder(encoder_for(parse_model(DEFAULT_MODEL)).image_tower, REGIONS_A_PICTURE)
    drawn = encoder.encode([encoder.prepare(draw_scene(WEATHERS[at % 5], 7000 + at)) for at in range(20)])
    real, random = np.array([[each.vector, *each.vectors] for each in drawn]), np.random.default_rng(0)
    fixed = {"folder": "", "file_id": 0, "size": 0, "mtime_ns": 0, "width": 0, "height": 0, "parts": 1}
    with connected(str(uri), "", create=True) as client:
        writers = [Writer(client, name) for name in (NAME, f"{NAME}_plain")]
        for writer in writers:
            writer.create(real.shape[-1], parse_model(DEFAULT_MODEL), {})
        regions = writers[0].for_regions(DEFAULT_MODEL)
        for start in range(0, rows, _BLOCK_ROWS):
            first, second = real[random.integers(len(real), size=(2, _BLOCK_ROWS))]
            noise = 0.015 * random.standard_normal((_BLOCK_ROWS, 1, real.shape[-1]), np.float32)
            block = dict(enumerate(first + 0.3 * second + noise, start))
            regions.put([region_row(key, "", vectors[1:], drawn[0].boxes) for key, vectors in block.items()])
            for writer in writers:
                writer.put([fixed | {"id": key, "path": str(key), "vector": each[0]} for key, each in block.items()])


def search(uri, rows):
    if not wanted(place := f"{'server' if uri == SERVER else 'Lite'} {rows:,} with regions:"):
        return
    if uri == SERVER or not uri.exists():
        fill(uri, rows)
    at = ("--uri", uri, "--collection", NAME)
    with clipcut.Searcher.open(uri, NAME) as searcher, clipcut.Searcher.open(uri, f"{NAME}_plain") as plain:
        for prompt in ("car", "fog"):
            plain.search(prompt)  # caches the prompt
        command(f"{place} search, first", "search", "car", *at)
        command(
            f"{place} search",
            "search",
            "car",
            *at,
            peer=lambda: process(*CLIPCUT, "search", "car", *at[:3], f"{NAME}_plain")[0],
        )
        for prompt in ("car", "fog"):
            peer = partial(timed, partial(plain.search, prompt), repeat=True)
            call(f"{place} search(), {prompt}", partial(searcher.search, prompt), peer, repeat=True)
    for name in (NAME, f"{NAME}_plain") if uri == SERVER else ():
        process(*CLIPCUT, "drop", name, "--yes", "--uri", uri)


if __name__ == "__main__":
    ingest()
    search(SCRATCH / f"regions-{ROWS}.db", ROWS)
    if SERVER:
        search(SERVER, SERVER_ROWS)
