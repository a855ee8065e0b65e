"""Searching pictures by their regions."""

import csv
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import ImageDraw

from clipcut import ClipcutError, Crop, SavedCutoff, Searcher, evaluate, export_set, ingest_images, save_report
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.encoder.regions import RegionEncoder
from clipcut.store.region_rows import region_row
from clipcut.store.writer import Writer
from helpers import error_of, run, search, stored_regions, stored_rows

SIGN_AT = [(0.08 + 0.1 * at, 0.3 + 0.04 * at) for at in range(8)]


def with_stop_sign(image, x, y):
    """One percent of the frame."""
    draw, centre = ImageDraw.Draw(image), (x * image.width, y * image.height)
    draw.regular_polygon((*centre, 30), 8, fill="#d01010", outline="white", width=2)
    draw.text(centre, "STOP", "white", anchor="mm", font_size=17, stroke_width=0.6)
    return image


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    """24 wide road scenes, of which the first eight have a stop sign, ingested with regions."""
    folder = tmp_path_factory.mktemp("signs")
    (folder / "photos").mkdir()
    for at in range(24):
        image = draw_scene(("sunny day", "snow", "rain")[at % 3], at).resize((640, 360))
        (with_stop_sign(image, *SIGN_AT[at]) if at < 8 else image).save(folder / f"photos/{at:02}.jpg", quality=92)
    ingest_images(folder / "clipcut.db", "frames", folder / "photos", regions=True)
    return folder


@pytest.fixture
def in_signs(signs, tmp_path, monkeypatch):
    shutil.copytree(signs / "clipcut.db", tmp_path / "clipcut.db")
    monkeypatch.chdir(tmp_path)
    return signs


def number_of(path):
    return int(path[-6:-4])


@pytest.mark.slow
def test_small_objects_are_found_and_every_output_says_where(in_signs, tmp_path):
    found = search("stop sign", "--report", "signs.html", "--copy-to", "set")
    assert found["total"] == 24
    assert sorted(number_of(hit["path"]) for hit in found["hits"]) == list(range(8))
    for hit in found["hits"]:
        (x0, y0, x1, y1), (x, y) = hit["box"], SIGN_AT[number_of(hit["path"])]
        assert x0 < x < x1 and y0 < y < y1 and (x1 - x0) * (y1 - y0) <= 0.25
    boxes = [hit["box"] for hit in found["hits"]]
    run("search", "stop sign", "--output", "hits.parquet")
    assert pq.read_table("hits.parquet")["box"].to_pylist() == boxes
    table = csv.DictReader(run("search", "stop sign", "--format", "csv").stdout.splitlines())
    assert [json.loads(row["box"]) for row in table] == boxes
    assert [each["box"] for each in json.loads((tmp_path / "set/manifest.json").read_text())["files"]] == boxes
    assert all(json.dumps(box) in (tmp_path / "signs.html").read_text() for box in boxes)


@pytest.mark.slow
def test_a_box_finds_more_of_its_object_and_a_whole_picture_ignores_regions(in_signs):
    (x, y), example = SIGN_AT[0], in_signs / "photos/00.jpg"
    found = search("--image", example, "--box", f"{x - 0.05},{y - 0.09},{x + 0.05},{y + 0.09}", "--top", "8")
    assert sorted(number_of(hit["path"]) for hit in found["hits"]) == list(range(8))
    whole = Searcher.open().search(example)
    assert not whole.cutoff.on_regions
    assert str(example) in [hit.fields["path"] for hit in whole.hits]
    assert "not pixels" in error_of("search", "--image", example, "--box", "20,80,90,140")
    assert "one --box for each" in error_of("search", "fog", "--box", "0,0,1,1")
    with pytest.raises(ClipcutError, match="four numbers"):
        Crop(example, (0, 0, 1))


@pytest.mark.slow
def test_everything_else_works_on_pictures(in_signs, tmp_path):
    searcher = Searcher.open()
    paths = {hit.id: hit.fields["path"] for hit in searcher.search("road", top=99).hits}
    with_sign = {key for key, path in paths.items() if number_of(path) < 8}
    refined = searcher.refine("red octagon", label=with_sign.__contains__, budget=10)
    assert (set(refined.ids), refined.cutoff.on_regions) == (with_sign, True)
    assert searcher.certify(searcher.search("stop sign"), label=with_sign.__contains__).precision == 1
    snow = searcher.search("snow")
    assert not snow.cutoff.on_regions
    assert sorted(number_of(hit.fields["path"]) for hit in snow.hits if hit.box) == list(range(1, 24, 3))
    assert set(searcher.search("snow", not_=["stop sign"]).ids) == set(searcher.search("snow").ids) - with_sign
    either = searcher.search("giraffe", or_=["stop sign"])
    assert {hit.box for hit in either.hits} == {hit.box for hit in searcher.search("stop sign").hits}
    assert len(searcher.search("stop sign", max_per={"folder": 3}, dedupe=0.001).ids) == 3
    lines = [f"{path},{'stop sign' * (key in with_sign)}" for key, path in paths.items()]
    (tmp_path / "labels.csv").write_text("\n".join(["path,labels", *lines]))
    assert evaluate(searcher, "labels.csv").prompts[0].scores["auto"].f1 == 1
    save_report(refined, "refined.html")
    assert len(json.loads(export_set(refined, "set").read_text())["files"]) == 8

    assert "with regions     24" in run("info").stdout
    run("drop", "--yes")
    assert "no collections" in run("collections").stderr


def fill(client, name, count=600, without=20, seed=0):
    """Random pictures in the fast model's space. One region of every tenth is a truck."""
    random, truck = np.random.default_rng(seed), encoder_for(parse_model(FAST_MODEL)).prompt("truck")[0]
    common = random.normal(size=512)
    vectors = common + random.normal(size=(count, 1, 512)) + 0.5 * random.normal(size=(count, 16, 512))
    vectors[np.arange(0, count, 10), 1 + np.arange(0, count, 10) % 15] += 25 * truck
    vectors = (vectors / np.linalg.norm(vectors, axis=2, keepdims=True)).astype(np.float32)
    (writer := Writer(client, name)).create(512, parse_model(FAST_MODEL), {})
    fixed = {"folder": "", "file_id": 0, "size": 0, "mtime_ns": 0, "height": 0, "parts": 1}
    writer.put([fixed | {"id": at, "path": str(at), "width": at, "vector": vectors[at, 0]} for at in range(count)])
    boxes = np.arange(60).reshape(15, 4) / 100
    writer.for_regions(FAST_MODEL).put([region_row(at, "", vectors[at, 1:], boxes) for at in range(count - without)])


def assert_as_numpy_has_it(result, client, name, keys):
    regions, query = stored_regions(client, name), result.cutoff.vector / np.linalg.norm(result.cutoff.vector)
    own = {row["id"]: row["vector"] for row in stored_rows(Searcher(client, name))}
    expected = {key: 1 - max([own[key] @ query, *(regions[key][0] @ query if key in regions else ())]) for key in keys}
    assert (result.total, sorted(result.keys.tolist())) == (len(keys), list(keys))
    np.testing.assert_allclose(result.distances, [expected[key] for key in result.keys.tolist()], atol=2e-6)
    assert sorted(result.ids) == [key for key in keys if expected[key] <= result.cutoff.threshold] != []
    for hit in result.hits:
        vectors, boxes = regions[hit.id]
        assert hit.box == pytest.approx(boxes[(vectors @ query).argmax()])


@pytest.mark.slow
@pytest.mark.parametrize("through_the_api", [False, True])
def test_numpy_finds_the_same_distances_hits_and_boxes(client, name, through_the_api, monkeypatch, caplog, tmp_path):
    if through_the_api:
        monkeypatch.setattr("clipcut.store.lite.files._SCHEMA_FORMAT", 0)
    monkeypatch.setattr("clipcut.store.local.regions._PICTURES_A_JOB", 64)
    fill(client, name)
    searcher = Searcher(client, name)
    result = searcher.search("truck")
    assert sorted(result.ids) == list(range(0, 580, 10))
    assert searcher.search("truck", versus=["sailboat"]).ids == result.ids  # though other regions are nearer to that
    assert "20 of the pictures have no regions" in caplog.text
    assert_as_numpy_has_it(result, client, name, range(600))
    assert_as_numpy_has_it(
        searcher.search("truck", filter="width < 100 or width > 300"), client, name, [*range(100), *range(301, 600)]
    )
    assert_as_numpy_has_it(
        searcher.refine("truck", label=lambda key: key % 20 == 0, budget=0), client, name, range(600)
    )

    SavedCutoff.of(result).save(tmp_path / "truck.json")
    saved, snapshot = SavedCutoff.load(tmp_path / "truck.json"), searcher.snapshot()
    vectors, boxes = stored_regions(client, name)[10]
    Writer(client, name).for_regions(FAST_MODEL).put([region_row(11, "", vectors, boxes)])
    assert sorted(searcher.search(saved).ids) == sorted([*result.ids, 11])
    assert snapshot.search(saved).ids == result.ids
    client.drop_collection(f"{name}__regions")
    with pytest.raises(ClipcutError, match=r"fitted on regions, and .* has none"):
        searcher.search(saved)


@pytest.mark.slow
def test_regions_are_added_to_a_collection_and_then_kept_up(client, name, signs, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for at in range(3):
        shutil.copy(signs / f"photos/{at:02}.jpg", photos)
    ingest_images(client, name, photos, model=FAST_MODEL, constants={"camera": "front"})
    searcher = Searcher(client, name)
    plain = searcher.refine("stop sign", label=lambda _: True)
    assert [ingest_images(client, name, photos, regions=True).stored for _ in range(2)] == [3, 0]
    assert [row["camera"] for row in stored_rows(searcher)] == ["front"] * 3
    assert len(searcher.refine("stop sign").labels) == 3
    again = searcher.search(SavedCutoff.of(plain))  # it was fitted on whole pictures, and stays on them
    assert dict(zip(again.keys, again.distances, strict=True)) == pytest.approx(
        dict(zip(plain.keys, plain.distances, strict=True)), abs=1e-3
    )

    (photos / "00.jpg").rename(photos / "09.jpg")
    report = ingest_images(client, name, photos.rename(tmp_path / "moved"), moved_from=photos, prune=True)
    assert (report.moved, report.stored, report.pruned) == (3, 1, 1)
    assert stored_regions(client, name).keys() == {row["id"] for row in stored_rows(searcher)}
    assert len(client.query(name, "id >= 0", ["path"], consistency_level="Strong")) == 3


@pytest.mark.slow
@pytest.mark.parametrize("model", [DEFAULT_MODEL, FAST_MODEL])
@pytest.mark.parametrize(("size", "passes"), [((1280, 720), 4), ((400, 900), 4), ((300, 200), 1), ((3, 2), 1)])
def test_a_picture_keeps_its_own_vector_and_gets_tiles_for_its_pixels(model, size, passes):
    tower, image = encoder_for(parse_model(model)).image_tower, draw_scene("snow", 0).resize(size)
    encoder = RegionEncoder(tower, 15)
    (regions,) = encoder.encode([prepared := encoder.prepare(image)])
    assert regions.vector @ tower.encode([tower.prepare(image)])[0] > 0.9995
    assert (len(prepared.pixels), len(regions.vectors)) == ((passes, 15) if model == DEFAULT_MODEL else (7, 6))
    assert (regions.boxes[:, :2] >= 0).all() and (regions.boxes[:, 2:] <= 1 + 1e-9).all()
    assert (regions.boxes[:, :2] < regions.boxes[:, 2:]).all()
