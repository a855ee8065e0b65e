"""A full disk or a kill leaves the old file or the new one."""

import json
import os
import subprocess
import sys

import pytest

from clipcut.support.files import write_file, writing
from helpers import COMMAND, command_after, error_of, run


def test_a_file_keeps_its_content_until_the_new_one_is_whole_and_then_its_mode_and_links(tmp_path):
    (target := tmp_path / "hits.csv").write_text("old")
    target.chmod(0o640)
    (link := tmp_path / "latest.csv").symlink_to(target)
    with pytest.raises(KeyboardInterrupt), writing(link) as file:
        file.write(b"ha")
        raise KeyboardInterrupt
    assert (target.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    write_file(link, b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


@pytest.mark.parametrize(
    ("option", "name"),
    [("--output", "hits.csv"), ("--report", "fog.html"), ("--save-cutoff", "fog.json"), ("--plot", "fog.png")],
)
def test_a_failed_write_leaves_the_good_file(database, tmp_path, option, name):
    run("search", "fog", option, name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    limited = command_after("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))")
    message = error_of("search", "fog", option, name, command=limited)
    assert name in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_standard_output_can_be_named_as_the_output(database, tmp_path):
    with (tmp_path / "log").open("w") as log:
        subprocess.run(
            [*COMMAND, "search", "fog", "--format", "json", "--output", "/dev/stdout"], stdout=log, check=True
        )
    assert json.loads((tmp_path / "log").read_text())["hits"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["search", "fog", "--output", "fog.xml"],
        ["search", "fog", "--report", "fog.pdf"],
        ["search", "fog", "--save-cutoff", "fog.csv"],
        ["labels", "export", "fog.json"],
        ["requirements", "generate", "--task", "detection", "--transformation", "frost", "--output", "fog.parquet"],
    ],
)
def test_a_name_that_promises_another_format_is_refused(tmp_path, arguments):
    assert arguments[-1] in error_of(*arguments, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_export_that_was_killed_and_repeated_holds_what_its_manifest_lists(database, tmp_path):
    script = """
import itertools, os, shutil, clipcut
copy, copies = shutil.copyfileobj, itertools.count(1)
shutil.copyfileobj = lambda *files: copy(*files) if next(copies) < 5 else os._exit(9)
clipcut.export_set(clipcut.Searcher.open().search("snow"), "set")
"""
    (tmp_path / "set").mkdir()
    (tmp_path / "set/mine.jpg").write_text("mine")
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert len(list(tmp_path.glob("set/**/*.jpg"))) == 6
    run("search", "fog", "--copy-to", "set")
    listed = [each["file"] for each in json.loads((tmp_path / "set/manifest.json").read_text())["files"]]
    found = [os.path.relpath(path, "set") for path in tmp_path.glob("set/**/*") if path.is_file()]
    assert sorted(found) == sorted([*listed, "manifest.json", "mine.jpg"])
