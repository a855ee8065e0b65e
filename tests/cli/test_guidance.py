"""`top`, and what the commands say about next steps, doubtful prompts and the time that an ingest takes."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from clipcut import ClipcutError, Searcher, export_set, ingest_images, save_report
from clipcut.cli import terminal
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.support import progress
from helpers import clustered, error_of, ingest_quickly, run, search, write_video

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("top", [1, 50, 150, 10**6])
def test_top_gives_the_nearest_rows_and_marks_the_matches(top):
    vectors, query, _ = clustered(500)
    searcher = Searcher.from_vectors(vectors)
    plain, nearest = searcher.search(query), searcher.search(query, top=top)
    assert nearest.ids == np.argsort(plain.distances)[:top].tolist()
    assert [hit.id for hit in nearest.hits if hit.matches] == plain.ids[:top]
    assert (nearest.status, nearest.cutoff.threshold) == (plain.status, plain.cutoff.threshold)


def test_top_counts_the_rows_that_thinning_leaves():
    vectors, query, _ = clustered(100)
    result = Searcher.from_vectors(np.repeat(vectors, 5, axis=0)).search(query, top=40, dedupe=1e-4)
    assert len({row // 5 for row in result.ids}) == len(result.ids) == 40


@pytest.mark.parametrize("top", [0, -1, 2.5, "3"])
def test_top_must_be_a_count(top):
    vectors, query, _ = clustered(50)
    with pytest.raises(ClipcutError, match="whole number"):
        Searcher.from_vectors(vectors).search(query, top=top)


def test_rows_beyond_the_cut_are_marked_in_an_export_and_cannot_be_certified(database):
    result = (searcher := Searcher.open()).search("snow", not_=["night"], top=30)
    files = json.loads(export_set(result, "set").read_text())["files"]
    assert [each["id"] for each in files if each["matches"]] == searcher.search("snow", not_=["night"]).ids
    assert len(files) == 30
    save_report(result, "report.html")
    assert f'"hits": {sum(each["matches"] for each in files)},' in Path("report.html").read_text()
    with pytest.raises(ClipcutError, match="without top"):
        searcher.certify(result, label=lambda _: True)


def test_no_match_names_the_next_steps_and_top_shows_the_nearest(database):
    said = run("search", "giraffe").stderr
    assert "--top" in said
    assert "clipcut review" in said
    found = search("giraffe", "--top", 3)
    assert (found["status"], [hit["matches"] for hit in found["hits"]]) == ("no_match", [False] * 3)
    assert "0 of 80 rows match 'giraffe'. Shown are the nearest 3" in run("search", "giraffe", "--top", 3).stdout


def test_a_search_says_when_labels_are_saved(database):
    assert "--refined" not in run("search", "fog").stderr
    Searcher.open().refine("Fog", label=lambda _: True, budget=3)
    assert "Saved labels for this query: 3. Add --refined" in run("search", "fog").stderr
    assert "Add --refined" not in run("search", "fog", "--refined").stderr


@pytest.mark.parametrize(
    ("prompt", "warning"),
    [("No cars", "--not 'cars'"), ("not night", "--not 'night'"), ("雾", "only English"), ("туман", "only English")],
)
def test_a_doubtful_prompt_gets_a_warning(database, caplog, prompt, warning):
    Searcher.open().search(prompt)
    assert warning in caplog.text


@pytest.mark.parametrize("prompt", ["nothing", "a note", "café in fog", "fog at 5.30", "snow."])
def test_an_ordinary_prompt_gets_none(database, caplog, prompt):
    Searcher.open().search(prompt)
    assert not [record for record in caplog.records if record.name.startswith("clipcut")]


@pytest.mark.parametrize("prompt", ["frames/0001.jpg", "my photo.PNG", "a.webp", "IMG_1.HEIC"])
def test_an_images_name_is_no_prompt(database, prompt):
    assert "--image" in error_of("search", prompt)


def test_a_new_collection_gets_the_default_model_and_an_old_one_keeps_its_own(database, scenes, tmp_path):
    video = write_video(tmp_path / "drive.mp4", ["fog"])
    said = run("ingest", video, "--collection", "new").stderr
    assert "four times" in said
    assert f"--model {FAST_MODEL}" in said
    assert Searcher.open(collection="new").layout.schema.model == DEFAULT_MODEL
    assert ingest_images(database, "frames", video).stored == 1
    assert Searcher.open().layout.schema.model == FAST_MODEL


def test_a_log_gives_the_time_left_without_counting_the_start(monkeypatch, capsys):
    times = iter([100, 101, 110])
    monkeypatch.setattr(terminal, "monotonic", lambda: next(times))
    with terminal.show_progress("Ingesting", 3101) as advance:
        for units in (1, 10, 90):
            advance(units)
    assert capsys.readouterr().err == "Ingesting: 101 of 3,101, about 5 minutes left\n"


def test_progress_moves_within_a_video(lite, tmp_path):
    steps = []
    with progress.reporting(lambda name, _: nullcontext(steps.append if name == "Ingesting" else lambda _: None)):
        ingest_quickly(lite, "frames", write_video(tmp_path / "drive.mp4", ["fog"] * 4))
    assert np.cumsum([step for step in steps if step]) == pytest.approx([0.1, 0.3, 0.5, 0.75, 1], abs=0.15)
    assert sum(steps) == pytest.approx(1)
