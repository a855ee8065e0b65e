"""Random histories of a folder and its collection, against a plain model of what must be stored.

Milvus is real. The encoder is a fake, whose vector names a picture's colour, with noise as from another machine.
"""

import contextlib
import csv
import io
import itertools
import os
import zipfile
from dataclasses import dataclass, field

import av
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from PIL import Image

from clipcut import Searcher, export_labels, import_labels, ingest_images
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import Encoder
from clipcut.errors import StoreError
from clipcut.store.writer import Writer
from clipcut_ingest import recorder
from helpers import stored_regions, stored_rows

pytestmark = pytest.mark.slow

NAMES = ["a/1.png", "a/2.png", "a/v.mp4", "b/1.png", "b/s.zip", "b/c/v.mp4"]
FRAMES_A_SECOND = 4


def colour(content, part):
    return (32 * (content % 8) + 16, 32 * (content // 8 % 8) + 16, 16 * part + 8)


def vector_of(rgb, dimension):
    return np.random.default_rng([int(rgb[0]) // 32, int(rgb[1]) // 32, int(rgb[2]) // 16]).normal(size=dimension)


class ColourTower:
    batch_size, random = 4, np.random.default_rng(0)

    grid = hub_file = None

    def __init__(self, encoder):
        self.preprocessing, self.dimension = {"size": 224}, encoder.name.dimension

    def prepare(self, image):
        return np.asarray(image)[1:3, 1:3]

    def encode(self, prepared):
        vectors = np.array([vector_of(pixels[0, 0], self.dimension) for pixels in prepared])
        vectors += 0.03 * self.random.normal(size=vectors.shape)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def parts_of(name, content, fps):
    """Each row's member or time, with its colour."""
    count = 2 + content % 2
    if name.endswith(".mp4"):
        frames = range(0, count * FRAMES_A_SECOND, FRAMES_A_SECOND // fps)
        return {frame / FRAMES_A_SECOND: colour(content, frame) for frame in frames}
    return {f"{at}.png" if name.endswith(".zip") else None: colour(content, at) for at in range(count)}


def file_of(name, content):
    def png(rgb):
        Image.new("RGB", (16, 16), rgb).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    parts, file = parts_of(name, content, FRAMES_A_SECOND), io.BytesIO()
    if name.endswith(".png"):
        return png(parts[None])
    if name.endswith(".zip"):
        with zipfile.ZipFile(file, "w") as archive:
            for member, rgb in parts.items():
                archive.writestr(zipfile.ZipInfo(member), png(rgb))
        return file.getvalue()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("png", rate=FRAMES_A_SECOND)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 16, 16, "rgb24"
        for rgb in parts.values():
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (16, 16), rgb))))
        container.mux(stream.encode())
    return file.getvalue()


@dataclass
class Stored:
    content: int | None
    """None while an interrupted run has left it open."""
    rates: set
    """The frame rates that it may have."""
    metadata: dict = field(default_factory=dict)


class History(RuleBasedStateMachine):
    def __init__(self, client, collection, home, patch):
        super().__init__()
        self.client, self.collection, self.home, self.patch = client, collection, home, patch
        self.root, self.model, self.clock = home / "0", FAST_MODEL, itertools.count(1)
        self.disk = {}  # each file's content, or None for a damaged one
        self.backups = {}
        self.has_regions = False
        self.stored = {}
        self.labels = {}  # by file, part and content
        patch.setenv("CLIPCUT_DATA_DIR", str(home / "labels"))

    def teardown(self):
        for each in (self.collection, f"{self.collection}__regions"):
            self.client.drop_collection(each)

    def put(self, name, content, data, modified=None):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, ns=(0, modified or next(self.clock)))
        self.disk[name] = content

    @initialize()
    def begin(self):
        self.put("keep.png", 63, file_of("keep.png", 63))
        for content, name in enumerate(NAMES):
            self.put(name, content, file_of(name, content))
        self.ingest(fps=None, with_field=True, prune=None)
        for at in range(0, 12, 3):
            self.label(at, matches=at % 2 == 0)

    @rule(name=st.sampled_from(NAMES), how=st.sampled_from(["change", "touch", "damage", "delete", "restore"]))
    def alter(self, name, how):
        path, content = self.root / name, self.disk.get(name)
        if how == "restore":
            if name in self.backups:
                self.put(name, *self.backups[name])
            return
        if content is not None:
            self.backups[name] = content, path.read_bytes(), path.stat().st_mtime_ns
        if how == "delete":
            path.unlink(missing_ok=True)
            self.disk.pop(name, None)
        elif how == "damage":
            self.put(name, None, file_of(name, 0)[:40])
        else:
            content = content if how == "touch" and content is not None else 6 + next(self.clock) % 57
            self.put(name, content, file_of(name, content))

    @rule()
    def unmount(self):
        for name in [name for name in self.disk if name.startswith("b/")]:
            self.alter(name, "delete")

    @rule(fps=st.sampled_from([None, 1, 4]), with_field=st.booleans(), prune=st.sampled_from([None, "ask", "yes"]))
    def ingest(self, fps, with_field, prune, **options):
        constants = {f"field_{next(self.clock)}": "NO"} if with_field else {}
        self.run(fps=fps, constants=constants, prune=bool(prune), confirm=prune == "yes", **options)
        left = [name for name in self.stored if name in self.disk]
        for name in list(self.stored) if prune else ():
            has_neighbour = any(other.startswith(os.path.dirname(name) + "/") for other in left)
            if name not in self.disk and (prune == "yes" or has_neighbour):
                del self.stored[name]
        for name, content in self.disk.items():
            if content is not None:
                stored = self.stored.setdefault(name, Stored(content, {1}))
                stored.content, stored.rates = content, {fps} if fps else stored.rates
            if name in self.stored:
                self.stored[name].metadata |= constants
        self.check()

    @rule(name=st.sampled_from(NAMES), fps=st.sampled_from([None, 1, 4]), writes=st.integers(0, 8))
    def change_and_interrupt(self, name, fps, writes):
        self.alter(name, "change")
        self.interrupt(writes, fps=fps)
        rows = self.rows()
        for each, content in self.disk.items():
            if content is not None and each in rows:
                stored = self.stored.setdefault(each, Stored(None, {1}))
                stored.content, stored.rates = None, stored.rates | {fps or 1}
        self.check()

    @rule(writes=st.integers(0, 4))
    def move(self, writes):
        rows = [row for each in self.rows().values() for row in each]
        present = [row for row in rows if os.path.exists(row["path"]) and os.path.getsize(row["path"]) == row["size"]]
        if len(present) == len(rows):  # a move is refused when many files are missing
            old, self.root = self.root, self.root.rename(self.home / str(next(self.clock)))
            self.interrupt(writes, moved_from=old)
            self.ingest(None, False, None, moved_from=old)

    @precondition(lambda self: self.model == FAST_MODEL)
    @rule()
    def change_the_model(self):
        self.teardown()
        self.model, self.stored, self.has_regions = DEFAULT_MODEL, {}, False
        self.ingest(None, False, None)

    @precondition(lambda self: not self.has_regions)
    @rule(writes=st.integers(0, 8))
    def add_regions(self, writes):
        self.ingest(None, False, None)
        self.interrupt(writes, regions=True)
        self.has_regions = True
        self.ingest(None, False, None, regions=True)

    @rule(at=st.integers(0, 30), matches=st.booleans())
    def label(self, at, matches):
        rows = [
            (name, row) for name, each in self.rows().items() if self.stored[name].content is not None for row in each
        ]
        if rows:
            name, row = rows[at % len(rows)]
            (table := self.home / "answer.csv").write_text(f"id,prompt,matches\n{row['id']},fog,{matches}\n")
            import_labels(Searcher(self.client, self.collection), table)
            self.labels[name, part(row), self.stored[name].content] = matches

    def run(self, **options):
        ingest_images(self.client, self.collection, self.root, model=self.model, **options)

    def interrupt(self, writes, **options):
        """Let that many writes and deletions through, and half of the next."""
        left = [writes]

        def failing(write):
            def call(writer, rows):
                left[0] -= 1
                if left[0] >= -1 and (some := rows if left[0] >= 0 else rows[: len(rows) // 2]):
                    write(writer, some)
                if left[0] < 0:
                    raise StoreError("interrupted")

            return call

        with self.patch.context() as patch, contextlib.suppress(StoreError):
            patch.setattr(Writer, "put", failing(Writer.put))
            patch.setattr(Writer, "delete", failing(Writer.delete))
            self.run(**options)

    def rows(self):
        rows = stored_rows(Searcher(self.client, self.collection))
        return {
            os.path.relpath(path, self.root): list(each) for path, each in itertools.groupby(rows, lambda r: r["path"])
        }

    def check(self):
        rows, expected = self.rows(), {}
        assert rows.keys() == self.stored.keys()
        regions = self.has_regions and stored_regions(self.client, self.collection)
        for name, stored in self.stored.items():
            assert all(row.items() >= stored.metadata.items() for row in rows[name])
            if stored.content is None:
                continue
            (rate,) = {row.get("fps", min(stored.rates)) for row in rows[name]}
            assert rate in stored.rates
            colours = parts_of(name, stored.content, int(rate))
            assert sorted(map(part, rows[name])) == sorted(colours)
            for row in rows[name]:
                if regions and self.disk.get(name) == stored.content:
                    assert (regions[row["id"]][0] @ row["vector"] > 0.9).all()
                assert row["vector"] @ vector_of(colours[part(row)], len(row["vector"])) > 15
                if (key := (name, part(row), stored.content)) in self.labels:
                    expected[str(row["id"])] = str(self.labels[key]).lower()
        export_labels(Searcher(self.client, self.collection), table := self.home / "labels.csv")
        settled = {str(row["id"]) for name in rows if self.stored[name].content is not None for row in rows[name]}
        in_use = [line for line in csv.DictReader(table.read_text().splitlines()) if line["set_aside"] == "false"]
        assert {line["id"]: line["matches"] for line in in_use if line["id"] in settled} == expected


def part(row):
    return row.get("time", row.get("member"))


def test_any_history_keeps_rows_metadata_and_labels(client, name, tmp_path, monkeypatch, request):
    monkeypatch.setattr(Encoder, "image_tower", property(ColourTower))
    monkeypatch.setattr(recorder, "_ROWS_A_WRITE", 3)
    numbers = itertools.count()

    def history():
        number = next(numbers)
        return History(client, f"{name}_{number}", tmp_path / str(number), monkeypatch)

    histories = int(os.environ.get("HISTORIES", 25 if request.node.callspec.params["client"] == "lite" else 2))
    run_state_machine_as_test(
        history,
        settings=settings(
            max_examples=histories,
            stateful_step_count=20,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
