import base64
import io
import json
import os
import re
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from clipcut.defaults import FAST_MODEL

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "clipcut"]

TEST_ALL = bool(os.environ.get("CLIPCUT_TEST_ALL"))
"""Adds variants of tests that would take CI past its 20 minutes."""

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the labelled data in ../shared")


def example_in(page, heading=""):
    """The first Python example after a heading."""
    text = (ROOT / page).read_text()
    return re.search(r"```python\n(.*?)```", text[text.index(f"# {heading}") :], re.DOTALL)[1]


def command_after(statements):
    """In place of a `preexec_fn`, whose fork makes gRPC write to the child's stderr now and then."""
    return [sys.executable, "-c", f"{statements}; from clipcut.cli.main import main; main()"]


def run(*arguments, code=0, command=COMMAND, **options):
    """Run the command line in a process of its own."""
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, errors="surrogateescape", **options
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def ingest_quickly(*arguments, **options):
    """With the fast model, for tests in which the model does not matter."""
    from clipcut import ingest_images

    return ingest_images(*arguments, model=FAST_MODEL, **options)


def search(*arguments):
    return json.loads(run("search", *arguments, "--format", "json").stdout)


def error_of(*arguments, **options):
    done = run(*arguments, code=1, **options)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def cosine_distances(vectors, query):
    vectors, query = np.asarray(vectors, np.float64), np.asarray(query, np.float64)
    with np.errstate(invalid="ignore"):
        return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def clustered(rows, dimension=32, share=0.2, seed=0):
    """Vectors of many lengths, a query, and which rows lie in the cluster around it."""
    random = np.random.default_rng(seed)
    query, common = np.linalg.qr(random.normal(size=(dimension, 2)))[0].T
    near = random.random(rows) < share
    vectors = random.normal(size=(rows, dimension)) / dimension**0.5 * 0.5 + common + 1.2 * near[:, None] * query
    return (vectors * random.uniform(0.5, 3, (rows, 1))).astype(np.float32), query.astype(np.float32), near


def more_like(drawn, rows, seed=0):
    """Fresh rows from a Gaussian fitted to each weather."""
    (vectors, weathers), random = drawn, np.random.default_rng(seed)
    kinds = list(dict.fromkeys(weathers))
    labels, result = random.choice(kinds, rows), np.empty((rows, 512), np.float32)
    for weather in kinds:
        own = vectors[weathers == weather]
        mixes = random.standard_normal(((labels == weather).sum(), len(own)), np.float32) / len(own) ** 0.5
        result[labels == weather] = own.mean(axis=0) + mixes @ (own - own.mean(axis=0))
    return result, labels


def f1(ids, truth):
    return 2 * truth[ids].sum() / (len(ids) + truth.sum())


def make_collection(
    client, name, vectors, keys=None, *, metric="COSINE", index="FLAT", parameters=None, half=False, flush=True
):
    """A collection as someone else might make it. Row `n` has the field `n`, and lies in partition even or odd."""
    from pymilvus import DataType

    keys = list(range(len(vectors))) if keys is None else keys
    schema = client.create_schema(enable_dynamic_field=True)
    key_type = {"datatype": DataType.VARCHAR, "max_length": 200} if isinstance(keys[0], str) else {}
    schema.add_field("pk", **key_type or {"datatype": DataType.INT64}, is_primary=True, auto_id=keys[0] is None)
    schema.add_field("emb", DataType.FLOAT16_VECTOR if half else DataType.FLOAT_VECTOR, dim=vectors.shape[1])
    schema.add_field("n", DataType.INT64)
    client.create_collection(name, schema=schema)
    rows = [
        {"emb": vector.astype(np.float16) if half else vector, "n": n, "camera": "rear" if n % 3 else "front"}
        | ({} if key is None else {"pk": key})
        for n, (key, vector) in enumerate(zip(keys, vectors, strict=True))
    ]
    for partition, part in (("even", rows[::2]), ("odd", rows[1::2])):
        client.create_partition(name, partition)
        for at in range(0, len(part), 5000):
            client.insert(name, part[at : at + 5000], partition_name=partition)
    if flush:
        client.flush(name)
    if index:
        indexes = client.prepare_index_params()
        usual = {"HNSW": {"M": 8, "efConstruction": 16}}.get(index, {"nlist": 64} if "IVF" in index else {})
        indexes.add_index("emb", index_type=index, metric_type=metric, params=usual | (parameters or {}))
        client.create_index(name, indexes)
        client.load_collection(name)


def assert_complete(result, vectors, keys=None, tolerance=2e-6):
    """The result has every row's distance, and exactly the hits that NumPy finds."""
    keys = list(range(len(vectors))) if keys is None else list(keys)
    expected = dict(zip(keys, cosine_distances(vectors, result.cutoff.vector), strict=True))
    assert sorted(result.keys.tolist()) == sorted(keys)
    assert result.total == len(keys)
    np.testing.assert_allclose(
        result.distances, [expected[key] for key in result.keys.tolist()], atol=tolerance + result._reader.score_error
    )
    assert sorted(result.ids) == sorted(key for key in keys if expected[key] <= result.cutoff.threshold)
    assert result.ids


def write_video(path, weathers, codec=None, start=0, last_seconds=0, adjust=None, options=None):
    """One second, at ten frames a second, of each weather. `adjust` is given the stream."""
    import av

    from clipcut.demo.scenes import draw_scene

    is_stream = path.suffix in (".mts", ".ts")
    codec = codec or (
        "mpeg2video" if is_stream or path.suffix == ".mpg" else "wmv2" if path.suffix == ".wmv" else "mpeg4"
    )
    with av.open(str(path), "w", format="mpegts" if is_stream else None, container_options=options) as container:
        stream = container.add_stream(codec, rate=10, options={"b": "4M"})
        stream.codec_context.width, stream.codec_context.height = 480, 320
        if adjust:
            adjust(stream)
        packets = []
        for number in range(10 * len(weathers)):
            frame = av.VideoFrame.from_image(draw_scene(weathers[number // 10], number // 5))
            frame.pts = 10 * start + number
            packets += stream.encode(frame)
        packets += stream.encode()
        if last_seconds:
            packets[-1].duration = round(last_seconds / packets[-1].time_base)
        container.mux(packets)
    return path


def stored_rows(searcher, filter=""):
    rows = searcher.select(filter).rows
    everything = np.arange(len(rows.keys))
    found = [
        row | {"vector": v} for row, v in zip(rows.fields(everything, ["*"]), rows.vectors(everything), strict=True)
    ]
    return sorted(found, key=lambda row: (row["path"], row.get("member", ""), row.get("time", 0), row.get("row", 0)))


def camera_raw(preview, orientation=1, is_known=True):
    """A DNG file of a noisy sensor with a JPEG preview or, if not `is_known`, a TIFF that only holds that JPEG."""
    jpeg = io.BytesIO()
    if preview:
        preview.save(jpeg, "JPEG", quality=90)
    sensor = np.random.default_rng(0).integers(0, 65_535, (64, 96), dtype="<u2").tobytes()
    mosaic = {254: 0, 256: 96, 257: 64, 258: 16, 259: 1, 262: 32803, 273: 1024, 277: 1, 278: 64, 279: len(sensor)}
    first = {274: orientation} | (mosaic | {33421: 0x20002, 33422: 0x02010100, 50706: 0x401} if is_known else {})
    second = {254: 1, 259: 6, 513: 1024 + len(sensor), 514: jpeg.tell()} if preview else {}

    def directory(tags, following):
        kinds = {33421: (3, 2), 33422: (1, 4), 50706: (1, 4), 274: (3, 1)}
        entries = (struct.pack("<HHII", tag, *kinds.get(tag, (4, 1)), tags[tag]) for tag in sorted(tags))
        return (struct.pack("<H", len(tags)) + b"".join(entries) + struct.pack("<I", following)).ljust(508, b"\0")

    return b"II*\0\x08\0\0\0" + directory(first, 516 * bool(second)) + directory(second, 0) + sensor + jpeg.getvalue()


def stored_regions(client, name):
    """Each picture's unit region vectors and boxes, by id, read as docs/formats.md says."""
    client.load_collection(regions := f"{name}__regions")
    found = {}
    for row in client.query(regions, "id >= 0", ["vectors", "boxes"], consistency_level="Strong"):
        vectors = np.frombuffer(base64.b64decode(row["vectors"]), np.int8).reshape(15, -1).astype(float)
        found[row["id"]] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.reshape(row["boxes"], (15, 4))
    return found


def free_ports(count):
    with ExitStack() as exits:
        return [exits.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
