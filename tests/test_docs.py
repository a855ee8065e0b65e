import re

import numpy as np

from clipcut import Searcher
from clipcut.cli.main import app
from support import ROOT, make_collection, stored_rows

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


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


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    for command in app.registered_commands:
        assert re.search(rf"(clipcut |make |`){command.callback.__name__}\b", text)


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
