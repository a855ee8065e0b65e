"""Files that releases wrote, from drawn scenes under /frames. Every later release must open them. Never rewrite one."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from clipcut import SavedCutoff, Searcher, export_clips, export_labels, ingest_images
from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import parse_model
from clipcut.errors import ClipcutError, InputError
from clipcut.media.videos import sample_frames
from clipcut.reliability import read_predictions
from clipcut.reliability.inputs.images import originals_of
from clipcut.store.connection import connected
from clipcut.store.writer import Writer
from helpers import ROOT, clustered, ingest_quickly, run, stored_rows, write_video


@pytest.fixture
def samples(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/samples", tmp_path / "samples")
    monkeypatch.setenv("CLIPCUT_DATA_DIR", str(folder / "labels-1"))
    return folder


def test_collection_1_is_read_and_extended(samples, scenes):
    searcher = Searcher.open(database := samples / "collection-1.db")
    rows = stored_rows(searcher)
    assert len(rows) == 30
    first = {"path": "/frames/fog/0.jpg", "folder": "/frames/fog", "width": 96, "height": 64, "camera": "front"}
    assert rows[0].items() >= first.items()
    assert "ViT-B-32-quickgelu/openai" in run("info", "--uri", database).stdout
    assert ingest_images(database, "frames", scenes / "rain").stored == 16
    kept = stored_rows(searcher, 'camera == "front"')
    assert [row["id"] for row in kept] == [row["id"] for row in rows]
    np.testing.assert_array_equal([row["vector"] for row in kept], [row["vector"] for row in rows])


def test_cutoff_1_finds_the_hits_that_it_was_saved_with(samples):
    result = Searcher.open(samples / "collection-1.db").search(SavedCutoff.load(samples / "cutoff-1.json"))
    assert result.ids == [each["id"] for each in json.loads((samples / "set-1/manifest.json").read_text())["files"]]
    assert [term.role for term in result.all_terms] == ["query", "versus"]


def test_labels_1_are_found_again(samples):
    result = Searcher.open(samples / "collection-1.db").refine("fog")
    paths = [row["path"] for row in result.fields(np.array(list(result.labels)), ["path"])]
    assert list(result.labels.values()) == ["/fog/" in path for path in paths]
    assert len(paths) == 8


@pytest.mark.parametrize("is_dropped", [False, True])
def test_labels_1_count_under_another_model(samples, is_dropped):
    searcher = Searcher.open(database := samples / "collection-1.db")
    with closing(sqlite3.connect(samples / "labels-1/labels.sqlite")) as book, book:
        book.execute("UPDATE labels SET collection = ?", [searcher.select().scope.place])
    rows, vectors = stored_rows(searcher), clustered(30, 768)[0]
    if is_dropped:
        run("drop", "--yes", "--uri", database)
    with connected(str(database), "") as client:
        (writer := Writer(client, "better")).create(768, parse_model(DEFAULT_MODEL), {})
        writer.put([row | {"vector": vector} for row, vector in zip(rows, vectors, strict=True)])
    assert export_labels(Searcher.open(database, "better"), samples / "labels.csv") == 8
    assert (samples / "labels.csv").read_text().count(",false\n") == 8  # none is set aside


def test_manifest_1_lists_its_pictures(samples):
    originals, left_out = originals_of(samples / "set-1", None)
    assert (len(originals), left_out) == (len(list(samples.glob("set-1/**/*.jpg"))), {})
    assert originals[0].pixels().shape == (64, 96, 3)


def test_degraded_set_1_takes_predictions(samples):
    (file := samples / "results.json").write_text(
        '[{"image_id": 2, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}]'
    )
    found = [[label for _, label, _ in rows] for rows in read_predictions(samples / "degraded-1", file).by_key.values()]
    assert found[:2] == [[], ["person"]]


def test_regions_1_and_cutoff_2_find_the_hits_that_they_were_saved_with(samples):
    searcher = Searcher.open(samples / "regions-1.db")
    result = searcher.search(SavedCutoff.load(samples / "cutoff-2.json"))
    first = result.hits[0]
    assert (result.cutoff.on_regions, len(result.ids), result.total) == (True, 7, 8)
    assert (first.fields["path"], first.box) == ("/frames/fog/1.jpg", (0, 0.2143, 0.2857, 0.5))
    assert first.distance == pytest.approx(0.895, abs=0.001)
    assert searcher.layout.schema.tags == {"weather": ["fog", "snow"]}
    assert all(row["weather"] in row["path"] for row in stored_rows(searcher))


@pytest.mark.parametrize("lost", ["labels-2/labels.sqlite", "regions-1.db/clipcut-labels.sqlite"])
def test_labels_2_are_found_in_either_of_their_files(samples, monkeypatch, lost):
    monkeypatch.setenv("CLIPCUT_DATA_DIR", str(samples / "labels-2"))
    (samples / lost).unlink()
    export_labels(Searcher.open(samples / "regions-1.db"), file := samples / "labels.csv")
    found = {row["path"]: row["matches"] for row in csv.DictReader(file.read_text().splitlines())}
    assert found == {"/frames/fog/0.jpg": "true", "/frames/fog/1.jpg": "false", "/frames/snow/0.jpg": "false"}


def test_clips_1_have_the_keys_that_are_written_today(samples, tmp_path):
    ingest_quickly(str(tmp_path / "v.db"), "frames", write_video(tmp_path / "drive.mp4", ["night", "fog", "night"]))
    today = export_clips(Searcher.open(tmp_path / "v.db").search(filter="time == 1"), tmp_path / "clips")
    old, new = (json.loads(file.read_text()) for file in (samples / "clips-1/manifest.json", today))
    assert old.keys() <= new.keys()
    assert old["clips"][0].keys() <= new["clips"][0].keys()
    assert len(list(sample_frames(str(samples / "clips-1" / old["clips"][0]["file"]), 10))) == 10


def test_a_newer_version_is_refused(samples):
    for name in ("cutoff-1.json", "set-1/manifest.json", "degraded-1/images.json"):
        (samples / name).write_text((samples / name).read_text().replace('"version": 1', '"version": 3', 1))
    for opening in (
        lambda: SavedCutoff.load(samples / "cutoff-1.json"),
        lambda: originals_of(samples / "set-1", None),
        lambda: read_predictions(samples / "degraded-1", samples / "cutoff-1.json"),
    ):
        with pytest.raises(InputError, match="upgrade clipcut"):
            opening()
    with closing(sqlite3.connect(samples / "labels-1/labels.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(ClipcutError, match="Upgrade clipcut"):
        Searcher.open(samples / "collection-1.db").refine("fog")
