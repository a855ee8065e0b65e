import shutil
import tarfile

import pytest

from clipcut import Searcher
from clipcut.errors import InputError
from helpers import error_of, ingest_quickly, run, stored_rows, write_video


def test_rows_and_labels_follow_a_moved_folder(client, name, scenes, tmp_path):
    old = shutil.copytree(scenes / "fog", tmp_path / "old 100%")
    write_video(old / "drive.mp4", ["snow"] * 3)
    with tarfile.open(old / "shard.tar", "w") as archive:
        archive.add(scenes / "night", "night")
    ingest_quickly(client, name, old, constants={"camera": "front"})
    searcher = Searcher(client, name)
    before, refined = stored_rows(searcher), searcher.refine("fog", label=lambda id: id % 2 == 0, budget=5)

    new = old.rename(tmp_path / "new")
    with pytest.raises(InputError, match="0 have their file under"):
        ingest_quickly(client, name, scenes / "rain", moved_from=old)
    report = ingest_quickly(client, name, new, moved_from=old)
    assert (report.moved, report.stored) == (len(before), 0)
    after = stored_rows(searcher)
    assert [row["path"] for row in after] == [row["path"].replace(str(old), str(new)) for row in before]
    assert all(row["camera"] == "front" for row in after)
    assert sorted(searcher.refine("fog").labels.values()) == sorted(refined.labels.values()) != []
    assert ingest_quickly(client, name, new, moved_from=old).moved == 0

    client.drop_collection(name)
    ingest_quickly(client, name, new)
    assert [row["id"] for row in stored_rows(searcher)] == [row["id"] for row in after]


def test_a_search_says_that_its_folder_moved_and_the_remedy_works(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ingest_quickly("clipcut.db", "frames", old := shutil.copytree(scenes, tmp_path / "old"))
    old.rename("new")
    remedy = f"clipcut ingest NEW_PLACE --moved-from {old}"
    assert remedy in run("search", "fog").stderr
    assert remedy in error_of("search", "fog", "--copy-to", "set")
    assert "80 rows moved" in run("ingest", "new", "--moved-from", old).stderr
    assert run("search", "fog").stderr == ""
