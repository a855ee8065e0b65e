"""Ingest beside its peers, on a folder of JPEG files; by default on drawn 720p scenes.

Usage: python benchmarks/ingest_speed.py [FOLDER]
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from clipcut import Searcher
from clipcut.demo.scenes import WEATHERS, draw_scene
from harness import CLIPCUT, SCRATCH, process, report

WARM = """
import sys, time, clipcut, pymilvus
from clipcut.encoder import encoder_for, parse_model
encoder_for(parse_model("ViT-B-32/openai")).image_tower
client, start = pymilvus.MilvusClient(sys.argv[1]), time.perf_counter()
clipcut.ingest_images(client, "frames", sys.argv[2])
print(time.perf_counter() - start)
"""


def drawn(size, count):
    folder = SCRATCH / f"scenes-{size[0]}-{count}"
    if not folder.exists():
        folder.mkdir()
        for number in range(count):
            draw_scene(WEATHERS[number % 5], number).resize(size).save(folder / f"{number:05}.jpg", quality=90)
    return folder


def new_database():
    shutil.rmtree(SCRATCH / "ingest.db", ignore_errors=True)
    return SCRATCH / "ingest.db"


def main(folder):
    exported, vectors, count = SCRATCH / "visual.onnx", SCRATCH / "peer.npy", len(list(folder.rglob("*.jpg")))
    peer = (sys.executable, Path(__file__).with_name("plain_ingest.py"))
    if not exported.exists():
        process(*peer, exported)
    peer_whole, _, peer_work = process(*peer, exported, folder, vectors)
    work = float(process(sys.executable, "-c", WARM, new_database(), folder)[2])
    whole, megabytes, _ = process(*CLIPCUT, "ingest", folder, "--uri", new_database())
    report(f"ingest {count:,} files, model loaded ({count / work:.0f}/s)", work, float(peer_work))
    report(f"ingest {count:,} files, as a command ({count / whole:.0f}/s)", whole, peer_whole, megabytes)
    rows = Searcher.open(SCRATCH / "ingest.db").select().rows
    order = np.argsort([row["path"] for row in rows.fields(np.arange(count), ["path"])])
    reference = np.load(vectors)
    cosines = np.vecdot(rows.vectors(order), reference) / np.linalg.norm(reference, axis=1)
    print(f"cosine to float32: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else drawn((1280, 720), 1000))
