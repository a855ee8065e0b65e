"""Ingest of tiny, 720p and 4K pictures, a video and many files; and `--help`.

Usage: python benchmarks/bench_pictures.py [FOLDER OF JPEG FILES]
"""

import json
import os
import sys
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import open_clip
from safetensors.torch import save_file

import clipcut
import inputs
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.devices import device_for
from clipcut.support.placement import placement
from harness import CLIPCUT, HERE, SCRATCH, SERVER, call, command, new_path, process, timed, wanted

CASES = [(DEFAULT_MODEL, "720p", (1280, 720), 400), (FAST_MODEL, "720p", (1280, 720), 400)]
CASES += [(FAST_MODEL, "tiny", (64, 48), 200), (FAST_MODEL, "4K", (3840, 2160), 50)]
MANY_FILES = 20_000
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
        call(f"{place} search(), by image", lambda: searcher.search(files[0]), repeat=True)
    if model == DEFAULT_MODEL and wanted(case := f"{place} ingest, float32"):
        in_float32 = os.environ | {"CLIPCUT_INT8": "0"}
        process(*CLIPCUT, "ingest", files[0], "--uri", new_path(".db"), env=in_float32)  # exports it
        command(case, "ingest", folder, "--uri", new_path(".db"), env=in_float32, peer=lambda: peer()[0])


def video():
    """Beside the same without reusing still frames. It stands still for five seconds in every ten."""
    if not wanted(place := "40 s of 720p video, half standstill:"):
        return
    scene, random = draw_scene("sunny day", 7000).resize((2560, 720)), np.random.default_rng(0)
    noises = random.normal(0, 3, (7, 720, 1280, 1)).astype(np.int16)
    with av.open("drive.mp4", "w") as container:
        stream = container.add_stream("h264", rate=15, options={"preset": "veryfast"}, width=1280, height=720)
        for number in range(600):
            shift = 4 * (number // 150 * 75 + min(number % 150, 75))
            pixels = np.asarray(scene.crop((shift, 0, shift + 1280, 720))) + noises[number % 7]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.clip(0, 255).astype(np.uint8))))
        container.mux(stream.encode())
    for fps in (1, 5):
        ingest = lambda **more: clipcut.ingest_images(new_path(".db"), "frames", "drive.mp4", fps=fps, **more)  # noqa: B023, E731
        call(f"{place} ingest_images(), {fps} a second", ingest, partial(timed, partial(ingest, reuse_stills=False)))
    clipcut.ingest_images("video.db", "frames", "drive.mp4")
    everything = ("search", "--filter", "width > 0", "--uri", "video.db")
    command(f"{place} search --clips-to", *everything, "--clips-to", new_path())


def many_files():
    """Through a tiny untrained model, so that the time is the pipeline's own."""
    (model := Path("tiny-model")).mkdir()
    (model / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_MODEL}))
    save_file(open_clip.CLIP(**TINY_MODEL).state_dict(), model / "open_clip_model.safetensors")
    for uri in filter(None, [new_path(".db"), SERVER]):
        place, at = (
            f"{'server' if uri == SERVER else 'Lite'} {MANY_FILES:,} files:",
            ("--uri", uri, "--collection", "clipcut_bench"),
        )
        if wanted(f"{place} ingest"):
            for case in ("ingest, tiny model", "ingest, unchanged"):
                command(f"{place} {case}", "ingest", *inputs.many_files(MANY_FILES), "--model", model, *at)
            process(*CLIPCUT, "drop", "--yes", *at)


if __name__ == "__main__":
    command("--help", "--help", repeat=True)
    for model, name, size, count in CASES:
        if wanted(f"{count:,} {name} pictures, {model}: ingest ingest_images()"):
            pictures(name, inputs.photos(size, count), model)
    for given in sys.argv[1:]:
        pictures("given", Path(given), DEFAULT_MODEL)
    video()
    many_files()
