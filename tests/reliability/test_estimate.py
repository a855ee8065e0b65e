import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.interpolate import CubicSpline

from clipcut.errors import InputError
from clipcut.reliability import estimate_classification, estimate_detection, generate, read_thresholds
from clipcut.reliability.estimation.spline import _penalty
from helpers import SHARED, needs_shared, run

HUMAN = SHARED / "data/human-answers/classification"


@needs_shared
def test_the_eight_published_imagenet_thresholds_for_correctness():
    found = [estimate_classification(file, baseline=0.970)[0] for file in HUMAN.glob("imagenet/*_c_p_*")]
    assert len(found) == 8
    for each in found:
        assert each.threshold == generate("classification", each.transformation, "car", kind="cp")[0].threshold


@needs_shared
def test_single_answers_give_what_their_published_counts_give():
    found = {
        (e.kind, e.transformation): e.threshold
        for e in estimate_classification(HUMAN / "cifar10_experiment_results.csv")
    }
    binned = [estimate_classification(file, baseline=0.967)[0] for file in HUMAN.glob("cifar10/*")]
    assert found == {(each.kind, each.transformation): each.threshold for each in binned}


@given(st.integers(0, 2**32))
def test_the_penalty_is_the_natural_splines_curvature(seed):
    random = np.random.default_rng(seed)
    x, y = np.cumsum(random.uniform(0.01, 0.1, 9)), random.random(9)
    along = np.linspace(x[0], x[-1], 20_000)
    curvature = np.trapezoid(CubicSpline(x, y, bc_type="natural")(along, 2) ** 2, along)
    assert y @ _penalty(x) @ y == pytest.approx(curvature, rel=1e-3)


def write_answers(path, drop_at):
    lines = ["image,transformation,truth,answer,visual_change"]
    for at in range(3000):
        change = (at % 100 + 1) / 100
        wrong = at // 100 < (15 if change > drop_at else 1)
        lines += [f"{at}.png,original,car,{'bus' if at < 100 else 'car'},0"] + [f"{at}.png,original,car,car,0"] * (
            at < 100
        ) * 2
        lines.append(f"{at}.png,fog,car,{'bus' if wrong else 'car'},{change}")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_a_planted_drop_is_found_and_becomes_a_requirement(tmp_path, ending):
    run("requirements", "estimate", write_answers(tmp_path / "a.csv", 0.6), "--output", out := tmp_path / f"t.{ending}")
    for kind in ("cp", "pp"):
        (requirement,) = generate("classification", "fog", kind=kind, thresholds=read_thresholds(out))
        assert requirement.threshold == pytest.approx(0.61, abs=0.021)


def test_no_drop_and_too_few_answers_are_said(tmp_path):
    assert {(e.threshold, e.status) for e in estimate_classification(write_answers(tmp_path / "a.csv", 1))} == {
        (0.99, "no drop found")
    }
    (path := tmp_path / "blur.csv").write_text("visual_change,answers,agreeing\n0.1,50,50\n0.2,50,50\n")
    assert [(e.threshold, e.status) for e in estimate_classification(path)] == [(None, "not enough data")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0.2,10,11", "line 3: 11 of only 10"),
        ("0.2,ten,1", "line 3: answers must be a count"),
        ("20,10,1", "line 3: visual_change is 20"),
        ("0.2,10,", "line 3: there is no correct"),
        ("0.2,10,1", "Give people's accuracy there as --baseline"),
    ],
)
def test_malformed_answers_name_the_file_and_line(tmp_path, rows, message):
    (path := tmp_path / "counts.csv").write_text(f"visual_change,answers,correct\n0.1,10,9\n{rows}\n")
    with pytest.raises(InputError, match=rf"counts\.csv.*{message}"):
        estimate_classification(path)


def as_png(width):
    Image.fromarray(np.tile(np.arange(40) < width, (40, 1))).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def test_each_subtask_of_detection_gets_its_own_range(tmp_path):
    """People outline badly above 0.3, mislabel above 0.5 and misplace above 0.7, each half of the time."""
    box = "image,xmin,ymin,xmax,ymax"
    tables = {"pairs": ["image,original,vif"], "votes": [f"{box},label,votes"], "masks": [f"{box},mask_png_base64"]}
    tables["truth"] = [f"{box},label"]
    for at in range(800):
        tenth, turn = at % 10 + 1, at // 10
        place = "20,20,30,30" if tenth > 7 and turn % 2 else "1,1,20,20"
        label = "dog" if tenth > 5 and turn // 2 % 2 else "person"
        tables["pairs"].append(f"{at}.png,{at}.jpg,{1 - tenth / 10:.2f}")
        tables["votes"] += [f"{at}.jpg,1,1,20,20,person,5", f"{at}.png,{place},{label},3", f"{at}.png,{place},other,2"]
        tables["masks"] += [f"{at}.jpg,1,1,20,20,{as_png(20)}"]
        tables["masks"] += [f"{at}.png,{place},{as_png(2 if tenth > 3 and turn // 4 % 2 else 20)}"]
        tables["truth"].append(f"{at},1,1,20,20,person")
    files = {name: tmp_path / f"{name}.csv" for name in tables}
    for name, lines in tables.items():
        files[name].write_text("\n".join(lines))
    options = ["--pairs", files["pairs"], "--masks", files["masks"], "--transformation", "fog", "--class", "person"]
    rows = json.loads(
        run("requirements", "estimate", files["votes"], "--task", "segmentation", *options, "--format", "json").stdout
    )
    assert [(row["subtask"], row["threshold"]) for row in rows] == [("L", 0.7), ("C|L", 0.5), ("S|C,L", 0.3)]
    found = estimate_detection(
        files["votes"], files["pairs"], ["person", "bus"], annotations=files["truth"], kind="cp", transformation="fog"
    )
    assert [(e.threshold, e.status) for e in found] == [(0.7, "drop found"), (0.5, "drop found")] + [
        (None, "not enough data")
    ] * 2
