"""Against a real S3 server, SeaweedFS, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import time
import zipfile

import pytest

import clipcut
from clipcut import Searcher
from clipcut.errors import InputError
from clipcut.media.sources import list_sources
from clipcut.review.app import Review
from helpers import error_of, free_ports, ingest_quickly, stored_rows, write_video

KEY, SECRET = "test-key-id", "test/secret+value"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    import s3fs

    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ["-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    options += [f"-dir={folder}", f"-s3.config={folder}/s3.json", "-master.volumeSizeLimitMB=64", "-volume.max=64"]
    environment = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    command = [weed, "server", *options, *(f"-{name}={port}" for name, port in ports.items())]
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in (environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}).items():
                patch.setenv(name, value)
            while server.poll() is None and not accepts(ports["s3.port"]):
                time.sleep(0.2)
            (store := s3fs.S3FileSystem(skip_instance_cache=True)).mkdir("drives")
            yield store
        finally:
            server.kill()


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_ingest_rerun_prune_page_and_exports(s3, scenes, tmp_path):
    fog, snow = (sorted(scenes.glob(f"{weather}/*")) for weather in ("fog", "snow"))
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.write(snow[0], "0.jpg")
    files = {"a/1 ü.jpg": fog[0], "a/2.jpg": fog[1], "b/3.jpg": snow[1], "a/.hidden.jpg": fog[2]}
    files |= {"more.zip": tmp_path / "more.zip", "drive.mp4": write_video(tmp_path / "drive.mp4", ["fog"] * 2)}
    s3.pipe({f"drives/day/{name}": file.read_bytes() for name, file in files.items()} | {"drives/day/notes.txt": b"."})

    def ingest(**options):
        return ingest_quickly(tmp_path / "a.db", "frames", "s3://drives/day/", **options)

    assert ((first := ingest()).stored, first.ignored, first.skipped) == (6, 1, {})
    assert ((again := ingest()).stored, again.unchanged) == (0, 5)
    assert list(list_sources(["s3://drives/day/*/2*"]).files) == ["s3://drives/day/a/2.jpg"]
    s3.pipe("drives/day/a/2.jpg", fog[1].read_bytes()[:-3] + b"\0\xff\xd9")  # the same size, and maybe the same second
    s3.rm(["drives/day/a/1 ü.jpg", "drives/day/b/3.jpg"])
    assert ((last := ingest(prune=True)).stored, last.pruned, last.spared) == (1, 1, {"s3://drives/day/b": 1})
    assert ingest(prune=True, confirm=True).pruned == 1

    searcher = Searcher.open(tmp_path / "a.db")
    rows, result = stored_rows(searcher), searcher.search(filter="width > 0")
    assert all(Review(searcher).image(str(row["id"])).body.startswith(b"\xff\xd8") for row in rows)
    manifest = clipcut.export_set(result, tmp_path / "set", link=True).read_text()
    assert (tmp_path / "set/more.zip/0.jpg").read_bytes() == snow[0].read_bytes()
    assert len(json.loads(manifest)["files"]) == 4 and (tmp_path / "set/a/2.jpg").is_file()
    assert len(json.loads(clipcut.export_clips(result, tmp_path / "clips").read_text())["clips"]) == 1
    assert not any(secret in manifest + repr(rows) for secret in (KEY, SECRET))


def test_a_refusal_is_an_error_that_shows_no_credential(s3, tmp_path):
    assert "does not exist" in error_of("ingest", "s3://drives/nothing", cwd=tmp_path)
    message = error_of(
        "ingest", "s3://drives", cwd=tmp_path, env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    )
    assert "Cannot list s3://drives" in message and "wrong-secret" not in message and KEY not in message


@pytest.mark.parametrize(
    "url",
    [
        f"s3://{KEY}:{SECRET}@drives/a",
        f"https://127.0.0.1/a.jpg?X-Amz-Signature={SECRET}",
        f"sftp://me:{KEY}@127.0.0.1/a",
    ],
)
def test_an_address_with_a_secret_is_refused_without_repeating_it(url):
    with pytest.raises(InputError, match="password or a signature") as refusal:
        list_sources([url])
    assert KEY not in str(refusal.value) and SECRET not in str(refusal.value)
