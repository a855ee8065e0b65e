"""Labels stay with their pictures."""

import csv
import os
import shutil

import numpy as np
import pytest

from clipcut import Searcher, export_labels, import_labels, ingest_images
from clipcut.defaults import DEFAULT_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import Encoder
from clipcut.errors import InputError
from clipcut.support.placement import placement
from helpers import clustered, ingest_quickly, make_collection, run, search, write_video


@pytest.fixture
def labelled(scenes, tmp_path, monkeypatch):
    """Twelve photos in ./photos and ./clipcut.db, each labelled for "fog". Gives the answers by file name."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("photos")
    for weather in ("fog", "snow"):
        for number in range(6):
            shutil.copy(scenes / weather / f"scene-{number:03}.jpg", f"photos/{weather}{number}.jpg")
    ingest_quickly("clipcut.db", "frames", "photos")
    paths = {hit.id: hit.fields["path"] for hit in Searcher.open().search("fog", top=12).hits}
    Searcher.open().refine("fog", label=lambda key: "photos/fog" in paths[key])
    return {name: name.startswith("fog") for name in os.listdir("photos")}


def labels_in(*place):
    result = Searcher.open(*place).refine("fog")
    rows = result.fields(np.array(list(result.labels), dtype=int), ["path"])
    return dict(zip((os.path.basename(row["path"]) for row in rows), result.labels.values(), strict=True))


def touch_all():
    for name in os.listdir("photos"):
        os.utime(f"photos/{name}")


def test_labels_outlive_touching_and_another_precision(labelled, monkeypatch):
    monkeypatch.setenv("CLIPCUT_EXPORT", "0")  # float32, where the export is in int8
    tower = Encoder(Searcher.open().select().encoders.model, "", placement("cpu")).image_tower
    monkeypatch.setattr(Encoder, "image_tower", tower)
    touch_all()
    assert ingest_quickly("clipcut.db", "frames", "photos").stored == 12
    assert labels_in() == labelled


def test_labels_outlive_noise_in_a_collection_made_elsewhere(client, name):
    vectors, query, near = clustered(200, 512)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    make_collection(client, name, vectors)
    given = Searcher(client, name).refine(query, label=near.__getitem__, budget=12).labels
    for others, count in ((vectors[::-1], 0), (vectors + np.random.default_rng(0).normal(0, 0.001, vectors.shape), 12)):
        client.drop_collection(name)
        make_collection(client, name, others.astype(np.float32))
        assert len(Searcher(client, name).refine(query).labels) == count
    assert Searcher(client, name).refine(query).labels == given


def test_a_changed_pictures_label_is_set_aside_until_it_returns(labelled):
    shutil.copy("photos/fog0.jpg", "original.jpg")
    draw_scene("fog", 99).save("photos/fog0.jpg")
    ingest_quickly("clipcut.db", "frames", "photos")
    assert "set aside, since their pictures have changed: 1" in run("search", "fog", "--refined").stderr
    assert labels_in().keys() == labelled.keys() - {"fog0.jpg"}
    export_labels(Searcher.open(), "labels.csv")
    assert import_labels(Searcher.open(), "labels.csv").skipped == {
        "labels.csv, line 2": "the picture has changed since it was labelled"
    }
    shutil.copy("original.jpg", "photos/fog0.jpg")
    ingest_quickly("clipcut.db", "frames", "photos")
    assert labels_in() == labelled


def test_labels_follow_a_database_to_another_folder_and_another_user(labelled, monkeypatch):
    shutil.copytree("clipcut.db", "copy.db")
    os.rename("clipcut.db", "moved.db")
    assert labels_in("copy.db") == labelled
    monkeypatch.setenv("CLIPCUT_DATA_DIR", "another-user")
    assert labels_in("moved.db") == labelled


def test_labels_outlive_their_database_and_its_model(labelled):
    shutil.rmtree("clipcut.db")
    touch_all()
    ingest_images("clipcut.db", "better", "photos", model=DEFAULT_MODEL)
    assert labels_in("clipcut.db", "better") == labelled


def test_labels_go_through_csv_to_a_machine_with_other_paths(labelled, monkeypatch):
    assert "Wrote 12 labels" in run("labels", "export", "labels.csv").stderr
    with open("labels.csv") as file:
        assert {os.path.basename(row["path"]): row["matches"] == "true" for row in csv.DictReader(file)} == labelled
    monkeypatch.setenv("CLIPCUT_DATA_DIR", "another-user")
    ingest_quickly("other.db", "frames", shutil.move("photos", "elsewhere"))
    assert "Imported 12 labels, and skipped 0" in run("labels", "import", "labels.csv", "--uri", "other.db").stderr
    assert labels_in("other.db") == labelled
    assert search("fog", "--refined", "--uri", "other.db")["labels"] == 12


def test_a_table_that_someone_typed(labelled, tmp_path):
    ingest_quickly("clipcut.db", "frames", write_video(tmp_path / "drive.mp4", ["fog", "night"]), fps=10 / 3)
    searcher, table = Searcher.open(), tmp_path / "typed.csv"
    table.write_text("Answers\n\nFile;Time;Matches\nFOG0.JPG;;no\ndrive.mp4;0,3;Yes\nsnow0.jpg;;\ngone.jpg;;1\n")
    done = import_labels(searcher, table, prompt="Fog ")
    assert (done.imported, done.replaced, list(done.skipped.values())) == (2, 1, ["there is no such row"])
    expected = labelled | {"fog0.jpg": False, "drive.mp4": True}
    assert labels_in() == expected
    for line, cause in (
        ("fog1.jpg,fog,perhaps", "line 3: matches must be"),
        ("fog2.jpg,fog,yes", "line 3: an earlier line gives the other answer"),
        ("drive.mp4,fog,yes", "holds many pictures"),
        ("fog1.jpg,,yes", "no prompt"),
    ):
        table.write_text(f"path,prompt,matches\nfog2.jpg,fog,no\n{line}\n")
        with pytest.raises(InputError, match=cause):
            import_labels(searcher, table)
    assert labels_in() == expected


def test_a_prompt_stays_text_in_the_table(labelled, tmp_path):
    Searcher.open().refine("=1+1 cars", label=lambda _: True, budget=1)
    assert export_labels(Searcher.open(), "labels.csv", prompt="=1+1 CARS") == 1
    table = tmp_path / "labels.csv"
    table.write_text(table.read_text().replace("'=1+1 cars,true", "'=1+1 cars,false"))
    assert import_labels(Searcher.open(), table).replaced == 1
