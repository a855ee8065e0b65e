import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clipcut import ClipcutError, Searcher
from clipcut.evaluation.labels import read_labels
from clipcut.evaluation.scoring import best_threshold, score
from clipcut.support.paths import PathFinder
from clipcut.support.tables import read_rows
from helpers import clustered, run


def test_class_folders_and_a_csv_give_the_same_table(database, scenes, tmp_path):
    lines = [f"{path.relative_to(scenes)},{path.parent.name}" for path in scenes.glob("*/*")]
    (tmp_path / "labels.csv").write_text("\n".join(["path,labels", *lines, "gone.jpg,fog"]))
    by_folder = json.loads(run("evaluate", scenes, "--format", "json", "--plot", "scores.png").stdout)
    done = run("evaluate", "labels.csv", "--format", "json")
    assert json.loads(done.stdout) == by_folder | {"unmatched": ["gone.jpg"]}
    assert "1 labels match no row" in done.stderr
    snow = {row["method"]: row for row in by_folder["scores"] if row["prompt"] == "snow"}
    assert snow["auto"]["f1"] > 0.8
    assert snow["best"]["f1"] >= max(snow["paper"]["f1"], snow["auto"]["f1"])
    assert Image.open("scores.png").height > 1000


def test_the_scores_of_a_known_cut():
    scores = score(np.arange(10.0), np.isin(np.arange(10), [0, 1, 3, 8]), 2.5)
    assert (scores.hits, scores.precision, scores.recall, scores.accuracy) == (3, 2 / 3, 0.5, 0.7)
    assert (scores.f1, scores.specificity) == (4 / 7, 5 / 6)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1))
def test_no_cut_beats_the_best(rows):
    distances, truth = np.array(rows, float)[:, 0], np.array(rows, bool)[:, 1]
    best = score(distances, truth, best_threshold(distances, truth)).f1
    assert best == pytest.approx(max(score(distances, truth, threshold).f1 for threshold in distances))


def labels_in(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "labels.csv", Searcher.from_vectors(clustered(9)[0]).select().rows).by_id


@pytest.mark.parametrize(
    "text",
    [
        "id,labels\n1,fog|clear day\n2,\n",
        '\ufeffID;Label\r\n1;"Fog; Clear Day"\r\n;\r\n2;\r\n',
        "Labels, March\n\nsep=\t\nnote\tid\tclass\t\nx\t1\tfog\t\n\t1\tclear_day\n\t2\n",
        ' id , labels \n 1 , "fog, clear day"\nid,labels\n2,,\n',
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path, text):
    assert labels_in(tmp_path, text) == {1: {"fog", "clear day"}, 2: set()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,fog\n", "no header"),
        ("id,weather\n1,fog\n", "no column called labels"),
        ("id,labels\n1,fog,rain\n", "line 2: more cells"),
        ('id,labels\n1,"fog\n2,rain\n', "unclosed quote"),
        ("id,labels\n77,fog\n", "Its first is '77'"),
        ("id,labels\n1,gelé\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(ClipcutError, match=cause):
        labels_in(tmp_path, content)


@given(
    st.lists(st.text('ab ,;|\t"\n\\é', min_size=1).map(lambda text: f"x{text}x"), max_size=5), st.sampled_from(",;\t")
)
def test_any_cell_survives_any_separator(tmp_path_factory, cells, separator):
    text, path = io.StringIO(), tmp_path_factory.mktemp("table") / "table.csv"
    csv.writer(text, delimiter=separator).writerows([("path", "note"), *((cell, cell) for cell in cells)])
    path.write_bytes(text.getvalue().encode())
    assert [row for _, row in read_rows(path, ["path"])] == [{"path": cell, "note": cell} for cell in cells]


def test_names_are_found_from_the_tables_folder_or_by_their_ending(tmp_path):
    finder = PathFinder([f"{tmp_path}/cam0/1.jpg", "/d/cam1/1.jpg", "/d/cam1/Café.jpg"], tmp_path)
    assert finder.find_one("./cam0/1.jpg", "") == f"{tmp_path}/cam0/1.jpg"
    assert finder.find_one("CAM1\\1.JPG", "") == "/d/cam1/1.jpg"
    assert finder.find_one("cafe\u0301.jpg", "") == "/d/cam1/Café.jpg"
    assert finder.find_one("am1/1.jpg", "") is None
    with pytest.raises(ClipcutError, match=r"line 3: '1\.jpg' could be"):
        finder.find_one("1.jpg", "line 3")
