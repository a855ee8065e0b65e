import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import planted
import pytest
from PIL import Image

from clipcut import reliability
from clipcut.errors import ClipcutError, ComponentError, InputError
from clipcut.reliability import Settings, check, generate
from clipcut.reliability.requirements.names import TRANSFORMATIONS
from clipcut.support import cache
from helpers import error_of, run

COUNT = 16
QUICK = Settings(copies=2, resamples=200)
COMMAND = ["requirements", "check", "--transformation", "brightness", "--class", "person", "--threshold", "0.8"]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return planted.write_textures(tmp_path_factory.mktemp("textures"), COUNT)


def required(task="detection", kind="pp"):
    return generate(task, "brightness", "person", kind=kind, thresholds=0.8)


@pytest.mark.parametrize("kind", ["pp", "cp"])
@pytest.mark.parametrize(
    ("component", "subtask"),
    [(planted.shifts_boxes, "L"), (planted.swaps_labels, "C|L"), (planted.erodes_masks, "S|C,L")],
)
def test_a_planted_fault_is_placed_in_its_subtask(images, tmp_path, component, subtask, kind):
    truth = planted.write_coco(tmp_path / "truth.json", COUNT) if kind == "cp" else None
    outcome = check(required("segmentation", kind), images, component, annotations=truth, settings=QUICK)
    assert (outcome.verdict, outcome.failing) == ("violated", [subtask])
    assert f"({subtask}) for person under brightness" in outcome.summary()
    assert [part.verdict for part in outcome.parts[-2:]] == ["violated"] * 2
    assert all(example.change > 0.3 for example in outcome.worst)
    assert outcome.worst


def test_a_component_that_ignores_the_change_has_distance_0(images):
    requirements = generate("detection", TRANSFORMATIONS, "person", thresholds=0.97)
    outcome = check(requirements, images, planted.steady, settings=Settings(margin=0, copies=1, resamples=100))
    assert {(part.distance, part.lower, part.upper) for part in outcome.parts} == {(0, 0, 0)}
    assert {part.verdict for part in outcome.parts if part.requirement.transformation == "brightness"} == {"satisfied"}


def test_a_run_is_seeded_and_does_not_depend_on_the_order_of_its_images(images):
    files = sorted(images.iterdir())
    first, again, other = (
        check(required(), listed, planted.shifts_boxes, settings=Settings(seed=seed, resamples=100)).document()
        for listed, seed in ((files, 1), (files[::-1], 1), (files, 2))
    )
    assert first == again
    assert first["requirements"] != other["requirements"]


def test_strict_sees_scores_fall_that_stay_above_the_minimum(images):
    def loses_confidence(image):
        return [each | {"score": 0.55 if planted.has_changed(image) else 0.95} for each in planted.steady(image)]

    settings = (Settings(strict=strict, resamples=100) for strict in (False, True))
    assert [check(required(), images, loses_confidence, settings=s).verdict for s in settings] == [
        "satisfied",
        "violated",
    ]


def test_an_epsilon_that_reaches_the_threshold_is_vacuous(images):
    outcome = check(required(), images, planted.shifts_boxes, settings=Settings(epsilon=0.8, resamples=100))
    assert ({part.verdict for part in outcome.parts}, outcome.verdict) == ({"vacuous"}, "inconclusive")


def test_a_baseline_that_is_degraded_itself_satisfies_nothing(images):
    requirements = generate("detection", "noise", "person", thresholds=0.99)[:1]

    def half_fails(image):
        return planted.shifts_boxes(image) if image.width % 2 else planted.steady(image)

    outcome = check(requirements, images, half_fails, settings=QUICK)
    assert outcome.epsilons["noise"] > 0.3
    (part,) = outcome.parts
    assert (part.verdict, part.degraded["recall"], "the mildest is already strong" in part.reason) == (
        "inconclusive",
        0.5,
        True,
    )
    assert check(requirements, images, planted.steady, settings=QUICK).verdict == "satisfied"


def test_frames_that_are_files_count_as_one_source(tmp_path):
    for number in range(40):
        drive = planted.texture(120 + number // 20)
        Image.fromarray(drive[:, number % 20 :][:, :160]).save(tmp_path / f"frame{number}.png")
    outcome = check(required(), tmp_path, planted.steady, settings=QUICK)
    assert (outcome.verdict, outcome.images, outcome.sources) == ("inconclusive", 40, 2)
    assert check(required(), tmp_path, planted.steady, settings=replace(QUICK, group_by="path")).verdict == "satisfied"


def test_images_that_take_no_part_are_listed(images, tmp_path):
    folder = shutil.copytree(images, tmp_path / "images")
    (folder / "broken.jpg").write_text("no picture")
    Image.new("RGB", (90, 90)).save(folder / "black.png")
    outcome = check(generate("detection", "noise", "person", thresholds=0.05), folder, planted.steady, settings=QUICK)
    assert sorted(Path(name).name for name in outcome.left_out) == ["black.png", "broken.jpg"]
    assert (outcome.verdict, len(outcome.shortfalls[0].images)) == ("inconclusive", COUNT)
    json.dumps(outcome.document(), allow_nan=False)
    reliability.save_report(outcome, tmp_path / "report.html")


def test_a_mistyped_class_is_never_satisfied(images, tmp_path):
    outcome = check(generate("classification", "brightness", "cra", borrow="car"), images, planted.classifies)
    assert "finds no cra" in outcome.parts[0].reason
    truth = planted.write_voc(tmp_path / "voc", COUNT)
    options = {"annotations": truth, "settings": QUICK}
    with pytest.raises(InputError, match="never says 'person'"):
        check(required(kind="cp"), images, lambda image: planted.find(image, label=1), **options)
    renamed = check(required(kind="cp"), images, lambda i: planted.find(i, label=1), rename={"1": "person"}, **options)
    assert (renamed.verdict, renamed.parts[0].baseline) == ("satisfied", {"precision": 1, "recall": 1})


def test_accuracy_is_not_satisfied_on_a_handful_of_positives(tmp_path):
    folder, requirements = planted.write_textures(tmp_path, 30), generate("classification", "brightness", "car")
    few, many = (check(requirements, folder, lambda i, n=n: "bus" if i.width % n else "car") for n in (6, 2))
    assert (few.verdict, many.verdict) == ("inconclusive", "satisfied")
    reliability.save_report(many, tmp_path / "report.html")
    shown = (tmp_path / "report.html").read_text().partition("<article>")[2].partition("<img")[0]
    assert "agreement for car under brightness" in shown
    assert re.findall(r"\b(?:pp|epsilon|accuracy)\b", shown, re.IGNORECASE) == []


def test_correctness_of_a_classifier_from_a_table_of_labels(tmp_path):
    folder = planted.write_textures(tmp_path / "images", 33)
    (labels := tmp_path / "labels.csv").write_text(
        "File;Label\n" + "".join(f"{n:02}.PNG;{'Car' if n % 2 else ''}\n" for n in range(32))
    )
    requirements = generate("classification", "brightness", "car", kind="cp")
    outcome = check(requirements, folder, planted.classifies, annotations=labels, settings=QUICK)
    assert (outcome.verdict, outcome.parts[0].baseline, outcome.images) == ("violated", {"accuracy": 1}, 32)
    assert list(outcome.left_out.values()) == ["it has no annotation"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[4, 4, 26, 26]", "[4, 4, -26, 26]", "entry 1 of annotations: the box"),
        ("[40, 36, 30, 30]", '"left"', "entry 2 of annotations: a box must be four"),
        ('"image_id": 3', '"image_id": 99', "entry 7 of annotations: its image_id 99"),
        ('"category_id": 7', '"class": 7', "entry 1 of annotations: there is no category_id"),
        ("[[4, 4, 30, 4,", "[[4, 4, 1e9, 4,", "entry 1 of annotations: the segmentation"),
        ('"width": 82', '"width": 164', r"entry 3 of images \(id 2\): it is for an image of 164 x 72"),
        ('"01.png"', '"00.png"', "are both for"),
        ('"images"', '"pictures"', "no list called 'images'"),
        ("]}", "", "not valid JSON"),
    ],
)
def test_malformed_coco_names_the_file_and_entry(images, tmp_path, old, new, message):
    truth = planted.write_coco(tmp_path / "truth.json", COUNT)
    truth.write_text(truth.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=rf"truth\.json.*{message}"):
        check(required("segmentation", "cp"), images, planted.steady, annotations=truth, settings=QUICK)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<xmin>41", "<xmin>x", "object 2: xmin must be"),
        (">person<", "><", "object 1: there is no name"),
        ("</size>", "", "line 1"),
    ],
)
def test_malformed_voc_names_the_file_and_object(images, tmp_path, old, new, message):
    file = planted.write_voc(tmp_path / "voc", COUNT) / "05.xml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"05\.xml.*{message}"):
        check(required(kind="cp"), images, planted.steady, annotations=file.parent)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda: None, "must return a list"),
        (lambda: [{"label": "a", "box": [0, 0, 1, 1], "score": 90}], "score must be"),
        (lambda: {"labels": [1, 2], "boxes": [[0, 0, 1, 1]]}, "one length"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_components_failure_names_the_image(images, answer, message):
    with pytest.raises(ComponentError, match=rf"00\.png.*{message}"):
        check(required(), images, lambda image: answer(), settings=QUICK)


def test_an_interrupted_run_resumes_unless_the_answers_have_changed(images):
    calls, state = [], {"stop": 40, "component": planted.steady}

    def component(image):
        calls.append(image)
        if len(calls) == state["stop"]:
            raise KeyboardInterrupt
        return state["component"](image)

    def calls_and_verdict():
        calls.clear()
        return check(required(), images, component, settings=QUICK, cache_key="v1").verdict, len(calls)

    with pytest.raises(KeyboardInterrupt):
        calls_and_verdict()
    state["stop"] = None
    verdict, resumed = calls_and_verdict()
    state["component"] = planted.swaps_labels
    assert (verdict, calls_and_verdict()[0]) == ("satisfied", "violated")
    for file in cache.folder().glob("predictions-*"):
        file.write_bytes(b"damaged" * 1000)
    verdict, whole = calls_and_verdict()
    assert (verdict, resumed) == ("violated", whole - 39 + 10)


def test_a_functions_predictions_serve_only_their_own_run_or_a_named_version(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("counted.py").write_text(
        "import planted\ncalls, stop = 0, None\ndef detect(image):\n    global calls\n    calls += 1\n"
        "    if calls == stop:\n        raise KeyboardInterrupt\n    return planted.steady(image)\n"
    )

    def calls(**options):
        before = getattr(sys.modules.get("counted"), "calls", 0)
        check(required(), images, "counted:detect", settings=QUICK, **options)
        return sys.modules["counted"].calls - before

    whole = calls()
    assert calls() == calls(cache_key="1") == calls(cache_key="2") == whole
    assert calls(cache_key="1") <= 32
    sys.modules["counted"].stop = sys.modules["counted"].calls + 41
    with pytest.raises(KeyboardInterrupt):
        calls()
    assert (calls(), calls()) == (whole - 40 + 10, whole)


@pytest.mark.slow
def test_the_command_has_an_exit_code_for_each_verdict_and_follows_edits(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(planted.__file__, "helper.py")
    Path("model.py").write_text(
        "import helper\ndef detect(image):\n    print('noise')\n    return helper.steady(image)\n"
    )
    command = [*COMMAND, "--images", images, "--component", "model:detect", "--copies", "2"]
    assert "Satisfied, on 16 images, where a score may drop by 0.05" in run(*command).stdout
    done = run(*command, "--sample", "5", "--format", "json", code=4)
    assert (json.loads(done.stdout)["verdict"], "Resuming" in done.stderr) == ("inconclusive", False)
    Path("helper.py").write_text(Path("helper.py").read_text() + "steady = shifts_boxes\n")
    done = run(*command, "--rename", "person=<b>", "--class", "<b>", "--report", "report.html", code=3)
    assert "It fails: localisation (L) for <b> under brightness." in done.stdout
    assert "differently" not in done.stderr
    page = Path("report.html").read_text()
    assert (page.count("data:image/jpeg"), page.count("data:image/png")) == (12, 1)
    assert "for &lt;b&gt; under" in page
    assert "for <b>" not in page
    assert "No module named 'modle'" in error_of(*COMMAND, "--images", images, "--component", "modle:detect")


@pytest.mark.slow
def test_a_model_that_runs_elsewhere_gets_the_same_verdict(images, tmp_path):
    truth = planted.write_coco(tmp_path / "truth.json", COUNT)
    command = [*COMMAND, "--images", images, "--kind", "cp", "--annotations", truth, "--export", tmp_path / "out"]
    run(*command)
    results = [
        {"image_id": image["id"], "category_id": 7, "score": 0.9, "bbox": [x, y, right - x, bottom - y]}
        for image in json.loads((tmp_path / "out/images.json").read_text())["images"]
        for x, y, right, bottom in (
            d["box"] for d in planted.shifts_boxes(Image.open(tmp_path / "out" / image["file_name"]))
        )
    ]
    (file := tmp_path / "results.json").write_text(json.dumps(results))
    imported = json.loads(run(*command, "--predictions", file, "--format", "json", code=3).stdout)
    direct = check(required(kind="cp"), images, planted.shifts_boxes, annotations=truth)
    assert imported["requirements"] == direct.document()["requirements"]
    assert "same images and options" in error_of(*command, "--predictions", file, "--seed", "1")
    assert "not empty" in error_of(*command)
    file.write_text(json.dumps([*results[:2], results[2] | {"category_id": 1}]))
    with pytest.raises(InputError, match=r"results\.json, entry 3 of annotations: its category_id 1"):
        reliability.read_predictions(tmp_path / "out", file)


def test_a_missing_extra_names_its_install_command(images, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    with pytest.raises(ClipcutError, match=r"pip install 'clipcut\[reliability\]'"):
        check(required("segmentation"), images, planted.steady, settings=QUICK)
