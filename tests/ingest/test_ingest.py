import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from clipcut import ClipcutError, Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import Encoder, encoder_for, parse_model
from clipcut.errors import StoreError
from clipcut.media.locations import Location
from clipcut.store.lite.mirror import Mirror
from clipcut.store.writer import Writer
from clipcut.support.paths import from_stored
from helpers import (
    COMMAND,
    camera_raw,
    clustered,
    command_after,
    error_of,
    ingest_quickly,
    make_collection,
    run,
    stored_rows,
    write_video,
)

pytestmark = pytest.mark.slow

ODD_NAMES = ["a b.jpg", "q\"uo'te.JPG", "[1].jpg", "back\\slash.jpg", "new\nline.jpg", "雾.jpg", "bad\udcff.jpg"]


@pytest.fixture
def photos(tmp_path):
    for camera, weather in (("cam0", "fog"), ("cam1", "snow")):
        (tmp_path / "photos" / camera).mkdir(parents=True)
        for number in range(3):
            draw_scene(weather, number).save(tmp_path / "photos" / camera / f"{number}.jpg")
    return tmp_path / "photos"


def rows_of(client, name, filter=""):
    return stored_rows(Searcher(client, name), filter)


def assert_own_pictures(rows):
    """Each row's vector is that of the picture that it points to."""
    tower = encoder_for(parse_model(FAST_MODEL)).image_tower
    again = tower.encode([tower.prepare(Location.of(row).picture().image) for row in rows])
    assert np.vecdot(again, [row["vector"] for row in rows]).min() > 0.999


def test_a_messy_folder(client, name, photos, tmp_path, monkeypatch):
    for number, odd in enumerate(ODD_NAMES):
        draw_scene("night", number).save(photos / odd, "PNG" if number == 0 else "JPEG")
    whole = (photos / "cam0/0.jpg").read_bytes()
    (photos / ".hidden").mkdir()
    for other, data in {
        "._0.jpg": whole,
        ".hidden/0.jpg": whole,
        "half.jpg": whole[:3000],
        "empty.png": b"",
        "a.txt": b"",
    }.items():
        (photos / other).write_bytes(data)
    for link, target in {
        "loop": ".",
        "again": "cam0",
        "link.jpg": "cam1/0.jpg",
        "dead.jpg": "x",
        "self": "self",
    }.items():
        (photos / link).symlink_to(target)
    os.mkfifo(photos / "pipe.jpg")
    report = ingest_quickly(client, name, photos)
    assert sorted(map(os.path.basename, report.skipped)) == ["dead.jpg", "empty.png", "half.jpg", "pipe.jpg"]
    rows = rows_of(client, name)
    assert report.stored == len(rows) == 6 + len(ODD_NAMES)
    assert {str(photos / odd) for odd in ODD_NAMES} <= {from_stored(row["path"]) for row in rows}
    assert_own_pictures(rows)
    assert len(rows_of(client, name, f'folder == "{photos}/cam1" and width == 480')) == 3

    monkeypatch.chdir(photos / "cam0")
    monkeypatch.setattr(Encoder, "image_tower", property(lambda _: pytest.fail("loaded the model")))
    again = ingest_quickly(client, name, ["..", "*.jpg", "../[1].jpg"])
    assert (again.stored, again.unchanged, len(again.skipped)) == (0, len(rows), 4)
    (photos / ODD_NAMES[-1]).unlink()
    assert ingest_quickly(client, name, photos, prune=True).pruned == 1


def test_changed_files_replace_their_rows_and_keep_their_metadata(client, name, photos):
    ingest_quickly(client, name, photos, constants={"site": "north"})
    draw_scene("rain", 9).resize((300, 200)).save(photos / "cam0/0.jpg")
    (photos / "cam0/1.jpg").write_bytes(b"no longer a picture")
    report = ingest_quickly(client, name, photos)
    rows = rows_of(client, name, 'site == "north"')
    assert (report.stored, report.unchanged, len(rows), rows[0]["width"]) == (1, 4, 6, 300)
    assert "stored of it before is kept" in report.skipped[str(photos / "cam0/1.jpg")]
    draw_scene("night", 9).save(photos / "cam0/1.jpg")
    assert ingest_quickly(client, name, photos).stored == 1
    rows = rows_of(client, name, 'site == "north"')
    assert len(rows) == 6
    assert_own_pictures(rows)


def test_prune_stays_under_its_sources_and_refuses_an_empty_one(lite, photos):
    shutil.copytree(photos / "cam0", photos / "cam0-old")
    ingest_quickly(lite, "frames", photos)
    for gone in ("cam0/0.jpg", "cam0-old/0.jpg", "cam1/0.jpg", "cam1/1.jpg", "cam1/2.jpg"):
        (photos / gone).unlink()
    for sources, cause in (([photos / "cam0", photos / "cam1"], "Is its disk mounted"), ([photos / "x"], "not exist")):
        with pytest.raises(ClipcutError, match=cause):
            ingest_quickly(lite, "frames", sources, prune=True)
    assert ingest_quickly(lite, "frames", photos / "cam0", prune=True).pruned == 1
    assert len(rows_of(lite, "frames")) == 8


def test_videos_and_tar_shards(client, name, photos, tmp_path):
    video, shard = write_video(tmp_path / "drive.mp4", ["fog", "night"]), tmp_path / "shard.tar"
    (photos / "cam0/0.txt").write_text("a caption")
    with tarfile.open(shard, "w") as archive:
        archive.add(photos, "")
    assert ingest_quickly(client, name, [video, shard], fps=2).stored == 4 + 6
    rows = rows_of(client, name)
    assert [row.get("time", row.get("member")) for row in rows][:5] == [0, 0.5, 1, 1.5, "cam0/0.jpg"]
    assert_own_pictures(rows)
    assert ingest_quickly(client, name, [video, shard]).unchanged == 2
    ingest_quickly(client, name, video, fps=1)
    assert [row["time"] for row in rows_of(client, name, "fps > 0")] == [0, 1]
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size // 2])
    assert str(shard) in ingest_quickly(client, name, shard).skipped
    assert len(rows_of(client, name)) == 8


def test_zip_files_raw_files_and_streams_are_found_and_a_nas_s_own_files_are_not(lite, photos):
    (photos / "cam0/@eaDir/0.jpg").mkdir(parents=True)
    shutil.copy(photos / "cam0/0.jpg", photos / "cam0/@eaDir/0.jpg/SYNOPHOTO_THUMB_M.jpg")
    (photos / "a.NEF").write_bytes(camera_raw(draw_scene("rain", 0)))
    (photos / "code.ts").write_text("Gauge = 1")
    for ending in ("ts", "wmv"):
        write_video(photos / f"drive.{ending}", ["night"])
    with zipfile.ZipFile(photos / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for member in ("cam1/0.jpg", "a.NEF", "drive.wmv", "cam0/@eaDir/0.jpg/SYNOPHOTO_THUMB_M.jpg"):
            archive.write(photos / member, member)
        archive.writestr("broken.jpg", b"not a picture")
    report = ingest_quickly(lite, "frames", [photos, f"{photos}/**/*.jpg"], listed=map(str, photos.rglob("SYNO*")))
    rows = rows_of(lite, "frames", f'folder == "{photos}"')
    assert [(os.path.basename(row["path"]), row.get("member")) for row in rows] == [
        *(("a.NEF", None), ("drive.ts", None), ("drive.wmv", None), ("set.zip", "a.NEF"), ("set.zip", "cam1/0.jpg"))
    ]
    assert (report.stored, report.ignored) == (6 + 5, 1)
    assert sorted(name.rpartition(" ")[2] for name in report.skipped) == ["broken.jpg", "drive.wmv"]
    assert_own_pictures(rows)


def test_a_whole_folder_is_pruned_only_on_confirmation(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ingest_quickly("clipcut.db", "frames", photos)
    for gone in (photos / "cam0/0.jpg", *photos.glob("cam1/*")):
        gone.unlink()
    said = run("ingest", photos, "--prune", stdin=subprocess.DEVNULL).stderr
    assert f"every stored file of {photos}/cam1 is gone" in said
    assert "1 rows pruned" in said
    asked = []
    report = ingest_quickly(
        "clipcut.db", "frames", photos, prune=True, confirm=lambda *question: asked.append(question)
    )
    assert asked == list(report.spared.items()) == [(str(photos / "cam1"), 3)]
    assert "3 rows pruned" in run("ingest", photos, "--prune", "--yes").stderr


def test_a_folder_that_was_ingested_at_its_new_place_gains_its_old_metadata(lite, photos, tmp_path):
    video = write_video(photos / "drive.mp4", ["fog"])
    ingest_quickly(lite, "frames", photos, fps=2, constants={"camera": "front", "site": "north"})
    new = photos.rename(tmp_path / "new")
    ingest_quickly(lite, "frames", new, fps=5, constants={"site": "south"})
    assert ingest_quickly(lite, "frames", new, moved_from=video.parent).stored == 0
    assert [(row["camera"], row["site"]) for row in rows_of(lite, "frames")] == [("front", "south")] * (6 + 5)


def test_a_rewritten_file_of_vectors_keeps_what_was_set(lite, tmp_path):
    for count in (5, 8, 3):
        np.save(tmp_path / "a.npy", clustered(count, 512)[0])
        ingest_quickly(lite, "frames", tmp_path / "a.npy", constants={"camera": "front"} if count == 5 else {})
        assert [row["camera"] for row in rows_of(lite, "frames")] == ["front"] * count


def test_a_video_that_was_stored_without_a_digest_is_embedded_again_only_if_it_was_misread(lite, tmp_path):
    write_video(tmp_path / "plain.mp4", ["fog"] * 2)
    write_video(
        tmp_path / "mirrored.mp4", ["fog"] * 3, adjust=lambda stream: stream.set_display_rotation(0, hflip=True)
    )
    ingest_quickly(lite, "frames", tmp_path / "*.mp4", constants={"camera": "front"})
    Writer(lite, "frames").put([{k: v for k, v in row.items() if k != "_digest"} for row in rows_of(lite, "frames")])
    assert [ingest_quickly(lite, "frames", tmp_path / "*.mp4").stored for _ in range(2)] == [3, 0]
    assert len(rows_of(lite, "frames", 'camera == "front"')) == 5


def test_values_are_stored_as_they_were_typed(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        'cam0/0.jpg,"NO","1.10",12.50,yes,7',
        'cam0/1.jpg,"NO","2.0",#DIV/0!,no,8',
        'cam0/2.jpg,"NO","2.0",60.25,,9',
    ]
    (photos / "log.csv").write_text("\n".join(["path,land,app,speed,wet,lane", *lines]))
    given = {"country": "NO", "version": "1.10", "gain": "1.5", "on": "true", "region": "NA", "drive": "7", "f": "2.80"}
    options = [word for name, value in given.items() for word in ("--set", f"{name}={value}")]
    types = ["--type", "wet=boolean", "--type", "lane=text", "--type", "drive=text", "--type", "F=number"]
    run("ingest", photos / "cam0", "--model", FAST_MODEL, "--metadata", photos / "log.csv", *options, *types)
    first = stored_rows(searcher := Searcher.open())[0]
    assert first.items() >= (given | {"gain": 1.5, "on": True, "f": 2.8}).items()
    assert first.items() >= {"land": "NO", "app": "1.10", "speed": 12.5, "wet": True, "lane": "7"}.items()
    assert [row["speed"] for row in stored_rows(searcher, "speed > 50")] == [60.25]
    for filter in ("lane > 5", 'speed == "12.5"', "country == false"):
        with pytest.raises(ClipcutError, match="that field holds values such as"):
            searcher.select(filter)
    assert not stored_rows(searcher, 'speed > 500 or lane == "1"')
    assert "neither --set nor --metadata" in error_of("ingest", photos, "--set", "a=1", "--type", "b=text")


def test_a_failed_write_inside_a_video_is_resumed(lite, tmp_path, monkeypatch):
    video, put = write_video(tmp_path / "drive.mp4", ["fog", "night"]), Writer.put

    def fill_the_disk(writer, rows):
        put(writer, rows[:7])
        raise StoreError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "put", fill_the_disk)
        with pytest.raises(StoreError):
            ingest_quickly(lite, "frames", video, fps=10)
    kept = len(rows_of(lite, "frames"))
    assert 0 < kept < 20
    assert ingest_quickly(lite, "frames", video).stored == 20 - kept
    assert len(rows_of(lite, "frames")) == 20
    assert ingest_quickly(lite, "frames", video).unchanged == 1


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_work(scenes, tmp_path, interruption):
    for copy in range(4):
        shutil.copytree(scenes, tmp_path / "photos" / str(copy))
    # A shell's background jobs ignore SIGINT.
    heeding = command_after("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)")
    command = [*heeding, "ingest", "photos", "--model", FAST_MODEL]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and sum(log.stat().st_size for log in tmp_path.glob("*.db/*/*/wal/*")) < 80_000:
        time.sleep(0.05)
    time.sleep(0.1)
    process.send_signal(interruption)
    assert "Traceback" not in process.communicate()[1]
    kept = len(stored_rows(Searcher.open(tmp_path / "clipcut.db")))
    assert 0 < kept < 320
    stored = {row["path"] for row in stored_rows(Searcher.open(tmp_path / "clipcut.db"))}
    for path in [path for path in (tmp_path / "photos").rglob("*.jpg") if str(path.resolve()) not in stored][8:]:
        path.unlink()  # eight more show that it resumes
    assert f"{min(8, 320 - kept)} rows stored" in run("ingest", "photos", cwd=tmp_path).stderr
    paths = [row["path"] for row in stored_rows(Searcher.open(tmp_path / "clipcut.db"))]
    assert len(paths) == len(set(paths)) == min(kept + 8, 320)


def test_two_shards_race_to_fill_one_collection(server, server_uri, name, tmp_path):
    for number in range(12):
        np.save(tmp_path / f"{number}.npy", clustered(50, 512, seed=number)[0])
    command = [
        *COMMAND,
        "ingest",
        tmp_path / "*.npy",
        "--uri",
        server_uri,
        "--collection",
        name,
        "--model",
        FAST_MODEL,
    ]
    shards = [subprocess.Popen([*command, "--shard", f"{at}/2"], stderr=subprocess.PIPE, text=True) for at in range(2)]
    said = [shard.communicate()[1] for shard in shards]
    assert [shard.returncode for shard in shards] == [0, 0], said
    assert sum(int(text.split()[0]) for text in said) == len(rows_of(server, name)) == 600


def test_a_list_on_standard_input_and_odd_names_on_standard_output(photos, tmp_path):
    names = [str(photos / odd) for odd in ODD_NAMES]
    for number, path in enumerate(names):
        draw_scene("night", number).save(path, "JPEG")
    listed = "\0".join([*names, *map(str, photos.glob("cam*/*")), "missing.jpg"])
    done = run("ingest", "-", "--set", "drive=7", "--model", FAST_MODEL, input=listed, cwd=tmp_path)
    assert "13 rows stored in 'frames', 1 skipped" in done.stderr
    found = run(
        "search", "night", "--filter", "drive == 7", "--format", "paths", "--null", "--prefer", "recall", cwd=tmp_path
    )
    assert set(names) <= set(found.stdout.split("\0"))


def test_a_run_that_stores_nothing_fails_and_creates_nothing(tmp_path):
    assert "hold no images" in error_of("ingest", ".", cwd=tmp_path)
    assert "no shard 2/2" in error_of("ingest", ".", "--shard", "2/2", cwd=tmp_path)
    (tmp_path / "empty.jpg").touch()
    assert "the file is empty" in error_of("ingest", ".", cwd=tmp_path)
    assert not (tmp_path / "clipcut.db").exists()


def test_a_database_opened_by_uri_is_free_afterwards(photos, tmp_path):
    for camera in ("cam0", "cam1"):
        ingest_quickly(tmp_path / "clipcut.db", "frames", photos / camera)
    assert run("collections", cwd=tmp_path).stdout.split()[:2] == ["frames", "6"]


def test_comparing_files_with_their_rows_reads_no_vector(photos, tmp_path, monkeypatch):
    ingest_quickly(database := tmp_path / "clipcut.db", "frames", photos / "cam0")
    for owner, method in ((Mirror, "current"), (Writer, "vectors")):
        monkeypatch.setattr(owner, method, lambda *_: pytest.fail("read vectors"))
    report = ingest_quickly(database, "frames", photos)
    assert (report.stored, report.unchanged) == (3, 3)


def test_another_schema_is_never_written_to(client, name, photos):
    make_collection(client, name, clustered(10, 512)[0])
    with pytest.raises(ClipcutError, match="will not write"):
        ingest_quickly(client, name, photos)


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_dark_frame_gets_the_bit_depth_of_the_frames_beside_it(lite, tmp_path, is_archive):
    (folder := tmp_path / "drive").mkdir()
    grey = np.asarray(draw_scene("sunny day", 0).convert("L")).astype(float)
    for name, highest in {"dark": 700, "day1": 4095, "day2": 3900, "day3": 3000, "ten": 1023}.items():
        Image.fromarray((grey * highest / grey.max()).astype(np.uint16)).save(folder / f"{name}.png")
    ingest_quickly(lite, "frames", shutil.make_archive(folder, "zip", folder) if is_archive else folder)
    depths = {os.path.basename(row.get("member", row["path"])): row["bit_depth"] for row in rows_of(lite, "frames")}
    assert depths == {"dark.png": 12, "day1.png": 12, "day2.png": 12, "day3.png": 12, "ten.png": 10}


def test_the_bit_depth_can_be_corrected(lite, tmp_path):
    Image.fromarray(np.asarray(draw_scene("night", 0).convert("L")).astype(np.uint16) * 3).save(tmp_path / "dark.png")
    for asked, stored, used in ((None, 1, 10), (12, 1, 12), (None, 0, 12)):
        assert ingest_quickly(lite, "frames", tmp_path / "dark.png", bit_depth=asked).stored == stored
        assert rows_of(lite, "frames")[0]["bit_depth"] == used
    os.utime(tmp_path / "dark.png")
    assert ingest_quickly(lite, "frames", tmp_path / "dark.png").stored == 1
    assert rows_of(lite, "frames")[0]["bit_depth"] == 12


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_metadata_is_joined_without_embedding_again(lite, photos, ending):
    table = photos / f"meta.{ending}"
    records = [{"file": "cam0/0.jpg", "Speed": 12.5, "time": "x"}, {"file": "nowhere.jpg", "Speed": 1.0, "time": "y"}]
    if ending == "parquet":
        pq.write_table(pa.Table.from_pylist(records), table)
    elif ending == "jsonl":
        table.write_text("\n\n".join(str(record).replace("'", '"') for record in records))
    else:
        table.write_text("Drive log\n\nFile;Speed;time\ncam0\\0.jpg;12,5;x\nnowhere.jpg;1;y\n")
    ingest_quickly(lite, "frames", photos)
    report = ingest_quickly(lite, "frames", photos, metadata=table)
    assert (report.stored, report.updated, report.unmatched) == (0, 1, ["nowhere.jpg"])
    (row,) = rows_of(lite, "frames", 'speed > 12 and meta_time == "x"')
    assert_own_pictures([row])
    assert ingest_quickly(lite, "frames", photos, metadata=table).updated == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,a\n0.jpg,1\n", "could be"),
        ("path,a\ncam0/0.jpg,1\ncam0/0.jpg,2\n", "twice"),
        ("path,a\nx,1\n", "No path"),
    ],
)
def test_unclear_metadata_is_refused_before_any_write(lite, photos, text, cause):
    (photos / "meta.csv").write_text(text)
    with pytest.raises(ClipcutError, match=cause):
        ingest_quickly(lite, "frames", photos, metadata=photos / "meta.csv")
    assert lite.list_collections() == []


def test_ready_made_vectors_need_no_torch(tmp_path):
    vectors = clustered(30, 512)[0]
    vectors[3] = 0
    for folder in ("out/img_emb", "out/metadata"):
        (tmp_path / folder).mkdir(parents=True)
    np.save(tmp_path / "a.npy", vectors[:10])
    pq.write_table(pa.table({"id": range(10), "embedding": list(vectors[10:20])}), tmp_path / "b.parquet")
    np.save(tmp_path / "out/img_emb/img_emb_0.npy", vectors[20:].astype(np.float16))
    pq.write_table(
        pa.table({"image_path": [f"/p/{n}.jpg" for n in range(10)]}), tmp_path / "out/metadata/metadata_0.parquet"
    )
    script = (
        "import sys, clipcut; report = clipcut.ingest_images('clipcut.db', 'frames', sys.argv[2:], model=sys.argv[1]);"
        "print(report.stored, len(report.skipped), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, FAST_MODEL, "a.npy", "b.parquet", "out"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["29", "1", "False"]
    searcher = Searcher.open(tmp_path / "clipcut.db")
    assert searcher.search(vectors[25], method="paper").hits[0].fields == {"path": "/p/5.jpg"}
    assert np.allclose(
        stored_rows(searcher, "meta_id == 4")[0]["vector"], vectors[14] / np.linalg.norm(vectors[14]), atol=1e-6
    )
    np.save(tmp_path / "short.npy", vectors[:, :9])
    assert "Name it with --model" in error_of("ingest", "a.npy", cwd=tmp_path)
    assert "dimension 9" in error_of("ingest", "short.npy", "--model", FAST_MODEL, cwd=tmp_path)
