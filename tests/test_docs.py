import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import clipcut
from clipcut import Searcher, reliability
from clipcut.reliability.requirements.names import TRANSFORMATIONS
from helpers import ROOT, example_in, make_collection, run, stored_rows

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
REFERENCE = (ROOT / "docs/cli.md").read_text()


def test_the_readmes_example(database):
    exec(example_in("README.md"), names := {})
    assert "/fog/" in names["result"].hits[0].fields["path"]


def test_the_milvus_guides_example(database, client, name, request, tmp_path):
    rows = stored_rows(Searcher.open(database))
    make_collection(client, name, np.array([row["vector"] for row in rows]))
    is_lite = request.node.callspec.params["client"] == "lite"
    uri = str(tmp_path / "lite.db") if is_lite else request.getfixturevalue("server_uri")
    exec(example_in("docs/milvus.md"), names := {"uri": uri, "collection": name})
    assert "/snow/" in rows[names["result"].ids[0]]["path"]
    assert "/fog/" in rows[names["fog"].ids[0]]["path"]


def test_the_reliability_guides_example(database):
    clipcut.export_set(Searcher.open().search("fog"), "fog-set")
    exec(example_in("docs/reliability.md"), names := {})
    assert [part.distance for part in names["outcome"].parts] == [0] * 5


def test_the_fastapi_example(database):
    from fastapi.testclient import TestClient

    exec(example_in("docs/applications.md"), names := {})
    with TestClient(names["app"]) as client:
        first = client.post("/searches", params={"prompt": "fog"}).json()
        page = client.get(f"/searches/{first['search']}", params={"offset": 2, "limit": 3}).json()
        assert "/fog/" in first["hits"][0]["path"]
        assert (page["hits"], page["count"]) == (first["hits"][2:5], len(first["hits"]))
        assert "empty" in client.post("/searches", params={"prompt": " "}).json()["detail"]
        assert client.get("/searches/other").status_code == 404


@pytest.mark.slow
def test_the_python_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs/write_api.py"], text=True)
    assert (ROOT / "docs/api.md").read_text() == made, "run `make docs`"
    assert [name for name in (*clipcut.__all__, *reliability.__all__) if f"### {name}\n" not in made] == []


def test_the_command_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs/write_cli.py"], text=True)
    assert made == REFERENCE, "run `make docs`"


def test_help_says_what_to_type_and_names_no_python_type():
    shown = run("search", "--help").stdout
    assert re.search(r"--image FILE +Look for pictures like this one. Can be\s+repeated.", shown)
    assert re.search(r"--refined +Use", shown)
    assert re.findall(r"<\w.*>|None", REFERENCE) == []
    assert [name for name in TRANSFORMATIONS if name not in run("requirements", "check", "--help").stdout] == []


def test_every_command_is_in_a_guide():
    guides = "".join(page.read_text() for page in PAGES if page.name not in ("api.md", "cli.md", "speed.md"))
    for command in re.findall(r"^###? `clipcut (.*)`", REFERENCE, re.MULTILINE):
        assert re.search(rf"(clipcut |make |`){command}\b", guides)


def test_every_public_call_names_its_arguments():
    calls = [getattr(package, name) for package in (clipcut, reliability) for name in package.__all__ if name.islower()]
    for call in (*calls, Searcher, Searcher.from_vectors, Searcher.search, Searcher.certify):
        assert [
            name for name in inspect.signature(call).parameters if name != "self" and name not in call.__doc__
        ] == [], call


def test_every_option_in_the_docs_exists():
    for page in PAGES:
        for line in re.findall(r"^clipcut .*", page.read_text().replace("\\\n", ""), re.MULTILINE):
            assert [
                option for option in re.findall(r" (--[a-z-]+)", line) if not re.search(rf"{option}[\s,]", REFERENCE)
            ] == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page.name
