"""On a local cluster on loopback, with usage statistics off."""

import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.errors import InputError
from helpers import COMMAND, free_ports, ingest_quickly, stored_rows

ON_LOOPBACK = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@pytest.fixture
def cluster(server_uri, monkeypatch):
    for name, value in ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    (port,) = free_ports(1)
    options = ["--head", "--block", "--node-ip-address=127.0.0.1", f"--port={port}", "--num-cpus=2"]
    options += ["--disable-usage-stats", "--include-dashboard=false", "--object-store-memory=100000000"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a short name, for Ray's sockets
        head = psutil.Popen([Path(sys.executable).with_name("ray"), "start", *options, f"--temp-dir={folder}"])
        try:
            while head.poll() is None and not list(Path(folder).glob("session_*/sockets/raylet")):
                time.sleep(0.2)
            assert head.poll() is None, "Ray did not start"
            yield f"127.0.0.1:{port}", head
        finally:
            for process in (*head.children(recursive=True), head) if head.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def count(client, name):
    with suppress(Exception):  # it is not there, or not loaded, yet
        return client.query(name, output_fields=["count(*)"], consistency_level="Strong")[0]["count(*)"]
    return 0


def test_a_killed_worker_still_ends_in_one_row_a_picture(cluster, server, server_uri, name, scenes, ingested):
    address, head = cluster
    options = ["--ray", address, "--uri", server_uri, "--collection", name, "--model", FAST_MODEL, "--set", "camera=a"]
    with subprocess.Popen([*COMMAND, "ingest", scenes, *options], stderr=subprocess.PIPE, text=True) as ingest:
        while ingest.poll() is None and not count(server, name):
            time.sleep(0.05)
        actors = [each for each in head.children(recursive=True) if "_Actor" in " ".join(each.cmdline())]
        assert actors, ingest.stderr.read()
        for actor in actors:
            actor.kill()
        assert count(server, name) < 80
        assert ingest.wait() == 0, ingest.stderr.read()
    ours, alone = stored_rows(Searcher(server, name)), stored_rows(Searcher.open(ingested))
    assert count(server, name) == 80
    assert [(row["id"], row["camera"]) for row in ours] == [(row["id"], "a") for row in alone]
    assert np.vecdot(*([row["vector"] for row in rows] for rows in (ours, alone))).min() > 0.999


def test_an_embedded_database_is_refused(tmp_path):
    with pytest.raises(InputError, match="URI of a Milvus server"):
        ingest_quickly(str(tmp_path / "a.db"), "frames", tmp_path, ray="auto")
