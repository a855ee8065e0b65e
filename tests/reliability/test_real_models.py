import html
import json

import numpy as np
import pytest
from PIL import Image

from clipcut import Searcher, export_set
from clipcut.demo.scenes import draw_scene
from clipcut.errors import InputError
from clipcut.reliability import Settings, check, check_retrieval, generate, save_report
from clipcut.reliability.components.loading import component_for
from clipcut.reliability.inputs.detections import parse
from clipcut.reliability.inputs.images import originals_of
from helpers import ingest_quickly, run, stored_rows, write_video

pytestmark = pytest.mark.slow

DETR, RESNET = "facebook/detr-resnet-50", "timm/resnet18.a1_in1k"


def test_the_detector_agrees_with_the_transformers_pipeline():
    from transformers import pipeline

    image = draw_scene("snow", 2).crop((0, 160, 480, 280))  # a strip, which DETR enlarges least
    expected = pipeline("object-detection", DETR, device="cpu")(image, threshold=0.05)
    found = parse(component_for(DETR, "detection", None).predict([image])[0], "detection", image.size)
    assert expected
    for ours, theirs in zip(
        [d for d in found if d.score > 0.05], parse(expected, "detection", image.size), strict=True
    ):
        assert (ours.label, ours.score) == (theirs.label, pytest.approx(theirs.score, abs=0.01))
        np.testing.assert_allclose(ours.box, theirs.box, atol=1.5)


def test_the_classifier_knows_cars_and_refuses_other_classes(scenes):
    assert sorted(component_for(RESNET, "classification", None).broader) == [
        *("Model T", "ambulance", "beach wagon", "cab", "convertible"),
        *("jeep", "limousine", "minivan", "racer", "sports car"),
    ]
    with pytest.raises(InputError, match=r"no class 'zebar'; the nearest are .*zebra"):
        check(generate("classification", "noise", "zebar", borrow="car"), scenes, RESNET)


def test_the_command_checks_a_classifier_on_a_searchs_hits(database):
    options = ["--component", RESNET, "--transformation", "noise", "--copies", "1", "--format", "json"]
    found = json.loads(run("requirements", "check", "snow", *options, code=4).stdout)
    (part,) = found["requirements"]
    assert found["images"] == len(Searcher.open().search("snow").ids)
    assert part["degraded"]["accuracy"] < 1
    assert "a verdict needs 30" in part["reason"]


def test_retrieval_is_judged_frozen_refitted_and_by_its_ranking(database, scenes, tmp_path):
    requirements = generate("classification", "frost", kind="cp")
    outcome = check_retrieval(
        requirements, Searcher.open(), "fog", annotations=scenes, settings=Settings(resamples=100)
    )
    frozen, refitted, ranking = outcome.parts
    assert [part.requirement.subtask for part in outcome.parts] == ["frozen", "refitted", None]
    hits = Searcher.open().search("fog").hits
    right = sum("/fog/" in hit.fields["path"] for hit in hits)
    clean = pytest.approx({"precision": right / len(hits), "recall": right / 16}, abs=0.1)
    assert frozen.baseline == clean
    assert refitted.baseline == clean
    assert ranking.baseline["AP"] > 0.9
    assert frozen.distance > 0
    assert frozen.requirement.origin.startswith("borrowed")
    assert any("can change the right answer" in note for note in outcome.notes)
    save_report(outcome, tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text())
    assert outcome.summary() in page
    assert all(f"{part.distance:.3f}" in page for part in outcome.parts)
    assert page.count("data:image/jpeg") == 2 * len(outcome.worst) > 0


def test_a_search_on_regions_is_checked_on_regions(scenes, tmp_path):
    ingest_quickly(str(tmp_path / "r.db"), "frames", [scenes / "sunny day", scenes / "night"], regions=True)
    searcher, settings = Searcher.open(tmp_path / "r.db"), Settings(resamples=100)
    result = searcher.search("tree", method="paper", output_fields=["path"])
    assert result.cutoff.on_regions and result.ids
    rows = stored_rows(searcher)
    labels = "".join(f"{row['path']},{'tree' if row['id'] in result.ids else 'other'}\n" for row in rows)
    (tmp_path / "labels.csv").write_text("path,labels\n" + labels)
    requirements = generate("classification", "brightness", kind="cp")
    outcome = check_retrieval(
        requirements, searcher, "tree", method="paper", annotations=tmp_path / "labels.csv", settings=settings
    )
    assert [part.baseline for part in outcome.parts[:2]] == [{"precision": 1, "recall": 1}] * 2


def test_the_frames_of_a_video_are_one_group_also_once_exported(tmp_path):
    ingest_quickly(
        str(tmp_path / "v.db"), "frames", [write_video(tmp_path / "drive.mp4", ["fog"] * 5 + ["night"] * 5)], fps=3
    )
    result = Searcher.open(tmp_path / "v.db").search("fog")
    export_set(result, tmp_path / "set")
    for images in (result, tmp_path / "set"):
        originals, _ = originals_of(images, None)
        assert len(originals) == len(result.ids) > 1
        assert len({each.group for each in originals}) == 1
        assert Image.fromarray(originals[0].pixels()).size == (480, 320)
