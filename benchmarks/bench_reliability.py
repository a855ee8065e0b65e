"""`clipcut requirements` and `clipcut.reliability`, on tiny and 4K pictures.

Usage: python benchmarks/bench_reliability.py [FOLDER OF JPEG FILES]
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import sewar
from PIL import Image

import clipcut
import inputs
from clipcut import reliability
from clipcut.reliability.components.loading import component_for
from clipcut.reliability.degradation.pool import draw_pool
from clipcut.reliability.degradation.transformations import Frost, Transformation
from clipcut.reliability.inputs.images import originals_of
from clipcut.reliability.requirements.names import WEATHERS
from clipcut.reliability.settings import DEFAULTS
from clipcut.support import cache
from free_detector import detect
from harness import HERE, call, command, new_path, timed, wanted

DETR = "facebook/detr-resnet-50"
PEOPLE = reliability.generate("detection", ["frost", "brightness"], "person")
OPTIONS = ("--transformation", "frost", "--transformation", "brightness", "--class", "person")
SIZES = {"tiny": ((96, 72), 30), "4K": ((3840, 2160), 2)}


def forget():
    for entry in (*cache.folder().glob("changes-*"), *cache.folder().glob("predictions-*")):
        entry.unlink()


def vif(file):
    original = np.asarray(Image.open(file).convert("RGB"))
    copy = Frost(original)((0.8, 0.3, 0))
    grey = [each @ [0.299, 0.587, 0.114] for each in (original, copy)]
    peer, place = partial(timed, lambda: sewar.vifp(*grey, sigma_nsq=0.4), True), "{} x {}:".format(*copy.shape[1::-1])
    call(f"{place} visual_change(), pixel", lambda: reliability.visual_change(original, copy, side=None), peer, True)
    call(
        f"{place} visual_change(), wavelet",
        lambda: reliability.visual_change(original, copy, "wavelet", None),
        None,
        True,
    )


def sampling(files):
    """Beside plain rejection, and beside DETR on the same copies, of which it runs five."""
    if not wanted(case := f"{len(files)} pictures: sampling"):
        return
    originals, pools = originals_of(files, None)[0], []

    def draw():
        forget()
        pools.append(draw_pool(originals, PEOPLE, DEFAULTS))

    def plain_rejection():
        kept = {kind: vars(kind)["at_least"] for kind in (Transformation, Frost)}
        for kind in kept:
            kind.at_least = staticmethod(lambda measured, change, others: 0.0)
        seconds = timed(draw)
        for kind, method in kept.items():
            kind.at_least = method
        print(f"{case}: the draws are {'the same' if pools[-1] == pools[-2] else 'NOT the same'} as plain rejection's")
        return seconds

    def detr():
        model, images = component_for(DETR, "detection", None), [Image.open(file).convert("RGB") for file in files[:5]]
        return np.median([timed(partial(model.predict, [image])) for image in images]) * len(pools[0].owners())

    call(f"{case}, beside plain rejection", draw, plain_rejection)
    call(f"{case}, beside DETR", draw, detr)


def checks(name, folder):
    place, outcomes = f"{len(list(folder.iterdir()))} {name} pictures:", []
    forget()
    arguments = (
        "requirements",
        "check",
        "--images",
        folder,
        "--component",
        f"{HERE / 'free_detector.py'}:detect",
        *("--component-version", "1", *OPTIONS),
    )
    command(f"{place} requirements check", *arguments, ok=(0, 4))
    command(f"{place} requirements check, resumed", *arguments, ok=(0, 4))
    call(f"{place} check(), resumed", lambda: outcomes.append(reliability.check(PEOPLE, folder, detect, cache_key="1")))
    for outcome in outcomes:
        call(f"{place} save_report(), of a check", partial(reliability.save_report, outcome, "report.html"))
    call(f"{place} export_degraded()", partial(reliability.export_degraded, PEOPLE, folder, out := new_path()))
    if out.exists():
        images = json.loads((out / "images.json").read_text())["images"]
        results = [{"image_id": each["id"], "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9} for each in images]
        Path("results.json").write_text(json.dumps(results * 100))
        call(f"{place} read_predictions()", partial(reliability.read_predictions, out, "results.json"))
    if wanted(case := f"{place} check_retrieval()"):
        clipcut.ingest_images(database := new_path(".db"), "frames", folder)
        required = reliability.generate("classification", "frost")
        call(case, partial(reliability.check_retrieval, required, clipcut.Searcher.open(database), "fog"))


def weathers(folder):
    forget()
    named = [part for name in WEATHERS for part in ("--transformation", name)]
    component = ("--component", f"{HERE / 'free_detector.py'}:detect", "--class", "person", "--threshold", "0.5")
    arguments = ("requirements", "check", "--images", folder, "--sample", 10, *component, *named)
    command("10 pictures: requirements check, four weathers", *arguments, ok=(0, 4))


def estimates(rows):
    random, place = np.random.default_rng(0), f"{rows:,} answers:"
    changes = random.random(rows // 2).round(3)
    lines = (
        f"{n},original,car,car,0\n{n},blur,car,{'car' if c < 0.7 or n % 2 else 'bus'},{c}\n"
        for n, c in enumerate(changes)
    )
    Path("answers.csv").write_text("image,transformation,truth,answer,visual_change\n" + "".join(lines))
    command(f"{place} requirements estimate", "requirements", "estimate", "answers.csv", "--output", "own.csv")
    call(f"{place} estimate_classification()", partial(reliability.estimate_classification, "answers.csv"))
    images = range(rows // 20)
    Path("pairs.csv").write_text("image,original,visual_change\n" + "".join(f"{n}c,{n},{changes[n]}\n" for n in images))
    lines = (f"{n}{copy},{x},0,{x + 8},9,person,5\n" for n in images for copy in ("", "c") for x in (0, 20))
    Path("votes.csv").write_text("image,xmin,ymin,xmax,ymax,label,votes\n" + "".join(lines))
    work = partial(reliability.estimate_detection, "votes.csv", "pairs.csv", ["person"], transformation="blur")
    call(f"{place} estimate_detection()", work)


if __name__ == "__main__":
    command("requirements generate", "requirements", "generate", "--task", "detection", *OPTIONS, repeat=True)
    call("generate()", lambda: reliability.generate("segmentation", "frost", ["person", "bus"]), repeat=True)
    Path("own.csv").write_text("kind,transformation,threshold,vif\npp,blur,0.5,wavelet\n")
    call("read_thresholds()", partial(reliability.read_thresholds, "own.csv"), repeat=True)
    for rows in (1000, 100_000):
        estimates(rows)
    folder = Path(sys.argv[1]) if sys.argv[1:] else inputs.photos((500, 375), 10)
    files = sorted(folder.rglob("*.jpg"))[:10]
    for file in (files[0], min(inputs.photos(*SIZES["tiny"]).iterdir())):
        vif(file)
    sampling(files)
    weathers(folder)
    for name, each in SIZES.items():
        checks(name, inputs.photos(*each))
