import re
import shutil
import uuid

import numpy as np
import pytest
from driving import Served
from playwright.sync_api import expect, sync_playwright

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from helpers import stored_rows

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MANY_ROWS = 21_000

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def context(browser):
    """A browser window. A script error, or a request to anywhere else, fails the test."""
    context, problems = browser.new_context(viewport={"width": 1366, "height": 650}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda each: re.match("http://127|data:|file:|blob:", each.url) or problems.append(each))
    yield context
    context.close()
    assert not problems


@pytest.fixture(scope="session")
def large_collection(server_uri, ingested):
    """On the server, made without clipcut: each row is one of the scenes, with noise."""
    from pymilvus import MilvusClient

    scenes, random = stored_rows(Searcher.open(ingested)), np.random.default_rng(0)
    client, name = MilvusClient(server_uri), f"clipcut_test_{uuid.uuid4().hex[:12]}"
    client.create_collection(name, 512, metric_type="COSINE")
    for start in range(0, MANY_ROWS, 3000):
        shown = {at: scenes[at % len(scenes)] for at in range(start, start + 3000)}
        rows = [
            {"id": 2**62 + at, "path": scene["path"], "vector": scene["vector"] + random.normal(0, 0.012, 512)}
            for at, scene in shown.items()
        ]
        client.insert(name, rows)
    client.flush(name)
    yield name
    client.drop_collection(name)
    client.close()


@pytest.fixture
def embedded(database):
    with Served(Searcher.open(database)) as served:
        yield served


@pytest.fixture
def on_server(server_uri, large_collection, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Served(Searcher.open(server_uri, large_collection, model=FAST_MODEL)) as served:
        yield served


@pytest.fixture(params=["embedded", "on_server"])
def served(request):
    return request.getfixturevalue(request.param)
