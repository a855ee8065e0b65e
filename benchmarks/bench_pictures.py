"""Ingest of tiny, 720p and 4K pictures, a video and many files; the demo; and the commands that read no collection.

Usage: python benchmarks/bench_pictures.py [FOLDER OF JPEG FILES]
"""

import json
import sys
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import open_clip
from PIL import Image
from safetensors.torch import save_file

import clipcut
import inputs
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.devices import device_for
from clipcut.support.placement import placement
from harness import CLIPCUT, HERE, SCRATCH, SERVER, call, command, new_path, process, wanted

SIZES = {"tiny": ((64, 48), 1000), "720p": ((1280, 720), 1000), "4K": ((3840, 2160), 200)}
TINY_MODEL = {
    "embed_dim": 512,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 8, "width": 64, "heads": 1, "layers": 1},
}


def pictures(name, folder, model):
    @cache
    def peer():
        if device_for(placement()).type == "cuda":
            whole, _, work = process(sys.executable, HERE / "plain_gpu_ingest.py", model, folder, "peer.npy")
            return whole, float(work)
        script, exported = (sys.executable, HERE / "plain_ingest.py", model), SCRATCH / f"{model.split('/')[0]}.onnx"
        if not exported.exists():
            process(*script, exported)
        whole, _, work = process(*script, exported, folder, "peer.npy")
        return whole, float(work)

    files = sorted(folder.rglob("*.jpg"))
    place, database = f"{len(files):,} {name} pictures, {model}:", new_path(".db")
    encoder_for(parse_model(model)).image_tower  # noqa: B018
    command(f"{place} ingest", "ingest", folder, "--uri", new_path(".db"), "--model", model, peer=lambda: peer()[0])
    ingest = partial(clipcut.ingest_images, database, "frames", folder, model=model)
    call(f"{place} ingest_images()", ingest, lambda: peer()[1])
    if database.exists():
        searcher = clipcut.Searcher.open(database)
        rows, exact = searcher.select().rows, np.load("peer.npy")
        order = np.argsort([row["path"] for row in rows.fields(np.arange(len(files)), ["path"])])
        cosines = np.vecdot(rows.vectors(order), exact) / np.linalg.norm(exact, axis=1)
        print(f"{place} cosine to the peer's vectors: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")
        command(f"{place} search, new prompt", "search", f"fog {new_path().name}", "--uri", database)
        call(f"{place} search(), by image", lambda: searcher.search(files[0]), repeat=True)
        call(f"{place} save_report()", lambda: clipcut.save_report(searcher.search("fog"), "report.html"))


def video():
    if not wanted(case := "20 s of 1080p video: ingest"):
        return
    frames = [av.VideoFrame.from_image(Image.open(file)) for file in inputs.photos((1920, 1080), 5).iterdir()]
    with av.open("drive.mp4", "w") as container:
        stream = container.add_stream("h264", rate=30, options={"preset": "ultrafast"}, width=1920, height=1080)
        for number in range(600):
            frames[number // 120].pts = number
            container.mux(stream.encode(frames[number // 120]))
        container.mux(stream.encode())
    command(case, "ingest", "drive.mp4", "--uri", new_path(".db"), "--model", FAST_MODEL)


def many_files():
    """Through a tiny untrained model, so that the time is the pipeline's own."""
    (model := Path("tiny-model")).mkdir()
    (model / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_MODEL}))
    save_file(open_clip.CLIP(**TINY_MODEL).state_dict(), model / "open_clip_model.safetensors")
    for uri in filter(None, [new_path(".db"), SERVER]):
        place, at = (
            f"{'server' if uri == SERVER else 'Lite'} 100,000 files:",
            ("--uri", uri, "--collection", "clipcut_bench"),
        )
        if wanted(f"{place} ingest"):
            for case in ("ingest, tiny model", "ingest, unchanged"):
                command(f"{place} {case}", "ingest", *inputs.many_files(100_000), "--model", model, *at)
            process(*CLIPCUT, "drop", "--yes", *at)


if __name__ == "__main__":
    command("--help", "--help", repeat=True)
    command("cache", "cache", repeat=True)
    command("demo", "demo")
    for model in (DEFAULT_MODEL, FAST_MODEL):
        for name, (size, count) in SIZES.items():
            if wanted(f"{count:,} {name} pictures, {model}: ingest ingest_images()"):
                pictures(name, inputs.photos(size, count), model)
        for given in sys.argv[1:]:
            pictures("given", Path(given), model)
    video()
    many_files()
