import csv
import io
import os
import socket
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from clipcut.cli.main import app
from helpers import COMMAND, command_after, error_of, run, search


def test_the_main_job(database, scenes):
    _, *hits, _, summary = run("search", "snow", "--plot", "snow.png").stdout.splitlines()
    assert summary.startswith(f"{len(hits)} of 80 rows match 'snow'")
    assert "method auto" in summary
    found, drawn = {hit.split()[-1] for hit in hits}, set(map(str, scenes.glob("snow/*")))
    assert len(found ^ drawn) <= 2
    assert search("giraffe")["hits"] == []
    assert Image.open("snow.png").width > 600


def test_every_format_lists_the_same_hits_nearest_first(database):
    found = search("snow")
    paths, distances = [hit["path"] for hit in found["hits"]], [hit["distance"] for hit in found["hits"]]
    assert found["scanned"] == found["total"] == 80
    assert "/snow/" in paths[0]
    assert distances == sorted(distances)
    assert distances[-1] <= found["threshold"]
    assert run("search", "snow", "--format", "paths").stdout.splitlines() == paths
    assert [
        row["path"] for row in csv.DictReader(io.StringIO(run("search", "snow", "--format", "csv").stdout))
    ] == paths


def test_ingesting_twice_adds_nothing(database, scenes):
    run("ingest", scenes / "fog" / ".." / "snow")
    assert "80" in run("collections").stdout.split()


def test_another_model_is_refused(database, scenes):
    for command in (["search", "fog"], ["ingest", scenes]):
        assert "holds vectors of ViT-B-32-quickgelu/openai" in error_of(*command, "--model", "ViT-B-16/openai")


def test_info_and_drop(database):
    info = run("info").stdout
    assert "ViT-B-32-quickgelu/openai" in info
    assert "bicubic" in info
    run("drop", input="n\n", code=1)
    assert "frames" in run("collections").stdout
    run("drop", "--yes")
    assert "no collection 'frames'" in error_of("info")


def test_doctor_names_a_missing_extra(database):
    without = command_after("import sys; sys.modules['imagecorruptions'] = None")
    report = subprocess.check_output([*without, "doctor"], text=True)
    assert "For frost and masks in `requirements check`, run: pip install 'clipcut[reliability]'" in report
    assert "s3 is installed" in report


def test_doctor_checks_everything(database):
    report = run("doctor").stdout
    assert all(word in report for word in ("pymilvus", "80 rows", "prompts on cpu, in float32", "dimension 512"))


def test_a_search_never_creates_a_database(tmp_path):
    assert "no database" in error_of("search", "fog", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_mistyped_collection_gets_a_suggestion(database):
    assert "Did you mean 'frames'?" in error_of("search", "fog", "--collection", "frame")


def test_a_database_held_by_another_process_is_not_written_to(lite, tmp_path):
    (tmp_path / "a.jpg").touch()
    assert "in use by another process" in error_of("ingest", tmp_path / "a.jpg", "--uri", tmp_path / "lite.db")


def test_an_unreachable_server_is_named_without_its_credentials():
    with socket.socket() as ours:  # bound but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        message = error_of("search", "fog", "--uri", f"http://me:secret@{address}", "--token", "secret")
    assert address in message
    assert "secret" not in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([""], "prompt is empty"),
        (["fog", "--filter", "width >"], "Cannot use the filter"),
        (["fog", "--plot", "fog.xyz"], "picture format"),
        (["fog", "--output", "nowhere/hits.csv"], "does not exist"),
    ],
)
def test_bad_input_gets_one_line(database, arguments, cause):
    assert cause in error_of("search", *arguments)


def test_help_loads_no_heavy_library():
    loaded = subprocess.run([sys.executable, "-X", "importtime", "-m", "clipcut", "--help"], capture_output=True).stderr
    modules = {line.split(b"|")[-1].strip().decode() for line in loaded.splitlines()}
    assert "clipcut.cli.main" in modules
    assert not modules & {"torch", "pymilvus", "numpy", "scipy", "pyarrow", "matplotlib", "PIL"}


def test_the_demo_compares_with_the_truth(database, scenes, monkeypatch):
    """On fewer scenes, which the fast model has embedded already."""
    truth = {path.resolve(): path.parent.name for path in scenes.rglob("*.jpg")}
    monkeypatch.setattr("clipcut.demo.scenes.write_scenes", lambda _: truth)
    done = CliRunner().invoke(app, ["demo", "--collection", "frames"], catch_exceptions=False)
    assert "synthetic" in done.stderr
    drawn, _, right, *_ = next(line for line in done.stdout.splitlines() if line.startswith("snow")).split()[1:]
    assert int(drawn) == 16
    assert int(right) > 10


def test_a_model_that_cannot_be_downloaded_gets_one_line(database, scenes, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # and never listens
        hub = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        offline = os.environ | hub | {"HF_ASSETS_CACHE": str(tmp_path / "exports"), "NO_PROXY": "127.0.0.1"}
        assert "which cannot be downloaded" in error_of("search", "a prompt that is not cached", env=offline)
        message = error_of("ingest", scenes, "--collection", "new", env=offline)
    assert "must be downloaded once, and the Hugging Face hub cannot be reached" in message


def test_a_reader_that_stops_early_gets_no_message(database):
    with subprocess.Popen([*COMMAND, "info"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        command.stdout.close()
        assert command.stderr.read() == b""


def test_a_search_and_an_ingest_import_no_torch_and_no_telemetry(database, scenes):
    run("search", "mist")  # which may export the model
    heavy = "{'torch', 'open_clip', 'transformers', 'openvino_telemetry'}"
    listing = command_after(f"import atexit, sys; atexit.register(lambda: print({heavy} & set(sys.modules)))")
    for arguments in (["search", "thick mist", "--count"], ["ingest", scenes / "fog", "--collection", "frames"]):
        assert run(*arguments, command=listing).stdout.endswith("set()\n")
