import json
import subprocess
import sys

import pytest

from clipcut.errors import InputError
from clipcut.reliability import generate, read_thresholds
from helpers import error_of, run


def thresholds_of(requirements, label, subtask, metric="PR"):
    return [
        each.threshold for each in requirements if (each.label, each.subtask, each.metric) == (label, subtask, metric)
    ]


@pytest.mark.parametrize(
    ("task", "label", "expected", "whole"),
    [
        ("detection", "person", [[0.9, 0.7], [0.9, 0.7], []], 0.7),
        ("detection", "bus", [[0.9, 0.7], [0.7], []], 0.7),
        ("segmentation", "person", [[0.9, 0.7, 0.6], [0.9, 0.7, 0.6], [0.6]], 0.6),
        ("segmentation", "bus", [[0.9, 0.7, 0.6], [0.7, 0.6], [0.7, 0.6]], 0.6),
    ],
)
def test_the_published_worked_example(task, label, expected, whole):
    found = generate(task, "frost", ["person", "bus"], kind="cp")
    assert [thresholds_of(found, label, subtask) for subtask in ("L", "C|L", "S|C,L")] == expected
    assert thresholds_of(found, label, None) == thresholds_of(found, None, None, "mAP") == [whole]


@pytest.mark.parametrize(
    ("transformation", "label", "expected"),
    [
        ("frost", "person", [0.9, 0.3, 0.6, 0.3]),
        ("frost", "bus", [0.7, 0.3, 0.7, 0.3]),
        ("brightness", "person", [0.9, 0.2, 0.5, 0.2]),
        ("brightness", "bird", [0.8, 0.8, 0.8, 0.8]),
    ],
)
def test_the_published_composed_thresholds(transformation, label, expected):
    runs = [
        generate(task, transformation, label, kind=k) for task in ("detection", "segmentation") for k in ("cp", "pp")
    ]
    for metric in ("PR", "AP"):
        assert [value for each in runs for value in thresholds_of(each, label, None, metric)] == expected


def test_generate_prints_a_list_and_loads_nothing_heavy():
    arguments = "requirements generate --task detection --kind cp --transformation frost --class person --class bus"
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['numpy', 'torch', 'PIL', 'pyrtools', 'pycocotools']))\n"
        "from clipcut.cli.main import main\nmain()"
    )
    rows = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments.split(), "--format", "json"]))
    assert len(rows) == 10
    first = {"kind": "cp", "subtask": "L", "class": "person", "metric": "PR", "transformation": "frost"}
    assert rows[0].items() >= (first | {"threshold": 0.9, "vif": "pixel"}).items()
    assert (rows[-1]["subtask"], rows[-1]["class"], rows[-1]["metric"]) == (None, None, "mAP")


def test_a_class_without_thresholds_is_refused_unless_it_borrows():
    message = error_of("requirements", "generate", "--task", "detection", "--transformation", "frost", "--class", "car")
    assert "no published threshold for 'car'" in message
    assert "person, bus" in message
    borrowed = generate("detection", "frost", "car", borrow="bus")
    assert {(each.label, each.threshold) for each in borrowed} == {("car", 0.3)}
    assert all(each.origin.startswith("borrowed from bus") for each in borrowed)


def test_own_thresholds_come_before_published_ones():
    own = ["--transformation", "Frost", "--class", "Person", "--threshold", "c|l=0,5", "--format", "json"]
    rows = json.loads(run("requirements", "generate", "--task", "detection", *own).stdout)
    assert [(row["subtask"], row["threshold"]) for row in rows[:3]] == [("L", 0.7), ("L", 0.5), ("C|L", 0.5)]
    (one,) = generate("classification", "Gaussian noise", "dog", thresholds=0.4)
    assert (one.transformation, one.threshold, one.vif, one.metric) == ("noise", 0.4, "wavelet", "accuracy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vif": "wavelet"}, "is on pixel VIF"),
        ({"vif": "wavelet", "thresholds": {"L": 0.5}}, "is on pixel VIF"),
        ({"thresholds": 50}, "at most 1"),
        ({"thresholds": {"S|C,L": 0.5}}, "subtask of detection"),
        ({"kind": "both"}, "kind must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        generate("detection", "frost", "person", **options)


def test_a_table_of_thresholds_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "own.csv").write_text(
        "Our study\nKind;Transformation;Class;Subtask;Threshold;VIF\n"
        "PP;Blur;Cone;L;0,6;Pixel\n\npp;blur;cone;C|L;40%;pixel\n"
    )
    assert thresholds_of(generate("detection", "blur", "cone", thresholds=read_thresholds(path)), "cone", "L") == [
        0.6,
        0.4,
    ]
    path.write_text(path.read_text() + "pp;blur;van;L;high;pixel\n")
    with pytest.raises(InputError, match=r"own.csv, line 6: threshold must be a number"):
        read_thresholds(path)
