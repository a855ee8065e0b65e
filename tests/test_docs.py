import re

import numpy as np

import clipcut
from clipcut import Searcher, reliability
from clipcut.cli.reference import reference
from support import ROOT, make_collection, stored_rows

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
BENCHMARKS = re.sub(r",\s+", ", ", "".join(file.read_text() for file in ROOT.glob("benchmarks/bench_*.py")))


def first_example(page):
    return re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_readmes_example(database):
    exec(first_example("README.md"), names := {})
    assert "/fog/" in names["result"].hits[0].fields["path"]


def test_the_milvus_guides_example(database, client, name, request, tmp_path):
    rows = stored_rows(Searcher.open(database))
    make_collection(client, name, np.array([row["vector"] for row in rows]))
    is_lite = request.node.callspec.params["client"] == "lite"
    uri = str(tmp_path / "lite.db") if is_lite else request.getfixturevalue("server_uri")
    exec(first_example("docs/milvus.md"), names := {"uri": uri, "collection": name})
    assert "/snow/" in rows[names["result"].ids[0]]["path"]
    assert "/fog/" in rows[names["fog"].ids[0]]["path"]


def test_the_reliability_guides_example(database):
    clipcut.export_set(Searcher.open().search("fog"), "fog-set")
    exec(first_example("docs/reliability.md"), names := {})
    assert [part.distance for part in names["outcome"].parts] == [0] * 5


def test_the_command_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == reference(), "run `make docs`"


def test_every_command_is_in_a_guide_and_in_the_benchmark():
    guides = "".join(page.read_text() for page in PAGES if page.name not in ("cli.md", "speed.md"))
    for command in re.findall(r"^## `clipcut (.*)`", reference(), re.MULTILINE):
        assert re.search(rf"(clipcut |make |`){command}\b", guides)
        assert ", ".join(f'"{word}"' for word in command.split()) in BENCHMARKS


def test_every_public_call_is_in_the_benchmark():
    functions = [name for package in (clipcut, reliability) for name in package.__all__ if name.islower()]
    methods = [name for name, each in vars(Searcher).items() if name[0] != "_" and not isinstance(each, property)]
    assert [name for name in functions + methods if f".{name}" not in BENCHMARKS] == []


def test_every_option_in_the_docs_exists():
    for page in PAGES:
        for line in re.findall(r"^clipcut .*", page.read_text().replace("\\\n", ""), re.MULTILINE):
            assert [option for option in re.findall(r" (--[a-z-]+)", line) if f"`{option}" not in reference()] == []


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
