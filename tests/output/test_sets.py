"""Output files and exported sets."""

import csv
import json
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest
from PIL import Image

from clipcut import ClipcutError, Searcher, export_set
from clipcut.demo.scenes import draw_scene
from clipcut.output.formats import formatted
from helpers import (
    error_of,
    ingest_quickly,
    run,
    search,
    write_video,
)

pytestmark = pytest.mark.slow


def test_output_files_get_a_manifest(database, tmp_path):
    run("search", "snow", "--output", "hits.parquet", "--filter", "width > 0")
    manifest = json.loads((tmp_path / "hits.parquet.manifest.json").read_text())
    assert pq.read_table("hits.parquet").num_rows == manifest["hits"] > 0
    assert (manifest["prompt"], manifest["filter"], manifest["total"]) == ("snow", "width > 0", 80)


@pytest.fixture
def awkward(lite, tmp_path):
    """A result that holds every row: twin names, a formula, a member that climbs, and video frames."""
    for camera in ("cam0", "cam1"):
        (tmp_path / "in" / camera).mkdir(parents=True)
        draw_scene("fog", camera).save(tmp_path / "in" / camera / "0001.jpg")
    with tarfile.open(tmp_path / "in/shard.tar", "w") as archive:
        for name in ("../../../up.jpg", "=1+1.jpg"):
            archive.add(tmp_path / "in/cam0/0001.jpg", name)
    write_video(tmp_path / "in/drive.mp4", ["fog", "fog"])
    ingest_quickly(lite, "frames", tmp_path / "in")
    return Searcher(lite, "frames").refine("fog", label=lambda _: True)


@pytest.mark.parametrize("link", [False, True])
def test_an_export_overwrites_nothing_and_stays_in_its_folder(awkward, tmp_path, link):
    target = tmp_path / "deep/er/out"
    (target / "cam0").mkdir(parents=True)
    (target / "cam0/0001.jpg").write_text("mine")
    files = json.loads(export_set(awkward, target, link=link).read_text())["files"]
    assert sorted(each["file"] for each in files) == [
        *("cam0/0001-2.jpg", "cam1/0001.jpg", "drive.mp4/000000.0000.png", "drive.mp4/000001.0000.png"),
        *("shard.tar/=1+1.jpg", "shard.tar/up.jpg"),
    ]
    assert all(Image.open(target / each["file"]).size == (480, 320) for each in files)
    assert (target / "cam0/0001.jpg").read_text() == "mine"
    assert (target / "cam1/0001.jpg").is_symlink() == link
    with pytest.raises(ClipcutError, match="already holds"):
        export_set(awkward, target)


def test_a_failed_export_leaves_no_files(awkward, tmp_path):
    for folder in ("out", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out/cam1").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ClipcutError, match="leads out of"):
        export_set(awkward, tmp_path / "out")
    assert not [path for folder in ("out", "elsewhere") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    shutil.rmtree(tmp_path / "in/cam0")
    with pytest.raises(ClipcutError, match="files are gone"):
        export_set(awkward, tmp_path / "other")


def test_text_stays_text_in_a_spreadsheet(awkward):
    assert "'=1+1.jpg" in [row["member"] for row in csv.DictReader(formatted(awkward, "csv").decode().splitlines())]
    assert formatted(awkward, "parquet").startswith(b"PAR1")


def test_refine_and_certify_on_the_command_line(database, scenes, tmp_path):
    assert "No labels are saved" in error_of("search", "rain", "--refined")
    assert "Fitted to 2 labels" in run("refine", "rain", "--budget", "3", input="maybe\n?\ny\nn\n").stdout
    assert search("Rain ", "--refined")["labels"] == 2
    run("certify", "snow", "--or", "night", "--answers", scenes, "--link-to", "both")
    assert {path.name for path in (tmp_path / "both").iterdir()} == {"snow", "night", "manifest.json"}
    run("certify", "snow", "--answers", scenes, "--min-precision", "0.8", "--link-to", "set")
    assert json.loads((tmp_path / "set/manifest.json").read_text())["certificate"]["precision"] >= 0.8
    failed = run("certify", "fog", "--min-precision", "0.9", "--copy-to", "none", input="n\n" * 99, code=3)
    assert "No cut was shown" in failed.stdout
    assert not (tmp_path / "none").exists()
