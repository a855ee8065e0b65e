import os
import shutil
import uuid

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

from clipcut.defaults import FAST_MODEL
from clipcut.demo.scenes import WEATHERS, draw_scene, write_scenes
from clipcut.support.process import keep_freed_memory
from helpers import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
keep_freed_memory()  # or the models spend up to half their time on page faults


def pytest_collection_modifyitems(items):
    """A test is slow if it embeds the scenes or needs a server, whether by a fixture or by a parameter."""
    for item in items:
        parameters = map(str, item.callspec.params.values()) if hasattr(item, "callspec") else ()
        if {"scenes", "drawn", "server_uri"} & set(item.fixturenames) or any(
            each.startswith("server") for each in parameters
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith("CLIPCUT_") and not name.startswith("CLIPCUT_TEST_")
        ]:
            patch.delenv(name)
        patch.setenv("CLIPCUT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CLIPCUT_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def own_labels(tmp_path_factory, monkeypatch, private_environment):
    """Labels follow their pictures, which tests share."""
    monkeypatch.setenv("CLIPCUT_DATA_DIR", str(tmp_path_factory.mktemp("data")))


def made_once(tmp_path_factory, name, make):
    """A path that `make` fills for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{path}.lock"):
        if not path.exists():
            make(path)
    return path


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder of drawn road scenes, with a subfolder for each weather."""
    return made_once(tmp_path_factory, "scenes", lambda folder: write_scenes(folder, each=16))


@pytest.fixture(scope="session")
def drawn():
    """The real model's vectors of drawn scenes, and their weathers."""
    from clipcut.encoder import encoder_for, parse_model

    tower, weathers = encoder_for(parse_model(FAST_MODEL)).image_tower, np.repeat(WEATHERS, 40)
    return tower.encode([tower.prepare(draw_scene(weather, at)) for at, weather in enumerate(weathers)]), weathers


@pytest.fixture(scope="session")
def ingested(scenes, tmp_path_factory, private_environment):
    def ingest(database):
        run("ingest", scenes, "--uri", database, "--model", FAST_MODEL)

    return made_once(tmp_path_factory, "ingested.db", ingest)


@pytest.fixture
def database(ingested, tmp_path, monkeypatch):
    """The scenes in ./clipcut.db of an otherwise empty working folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(ingested, tmp_path / "clipcut.db")


@pytest.fixture
def lite(tmp_path):
    from milvus_lite.server_manager import server_manager_instance
    from pymilvus import MilvusClient

    path = str(tmp_path / "lite.db")
    client = MilvusClient(path)
    yield client
    client.close()
    server_manager_instance.release_server(path)


@pytest.fixture(scope="session")
def server_uri():
    return os.environ.get("CLIPCUT_TEST_URI") or pytest.skip("set CLIPCUT_TEST_URI to test against a Milvus server")


@pytest.fixture
def name():
    return f"clipcut_test_{uuid.uuid4().hex[:12]}"


@pytest.fixture
def server(server_uri, name):
    from pymilvus import MilvusClient

    client = MilvusClient(server_uri)
    yield client
    for each in (name, f"{name}__regions"):
        client.drop_collection(each)
    client.close()


@pytest.fixture(params=["lite", "server"])
def client(request):
    return request.getfixturevalue(request.param)
