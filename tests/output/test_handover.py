"""Each format is read by its tool's own library."""

import json
import shutil
from urllib.parse import unquote

import pytest
from PIL import Image
from pycocotools.coco import COCO

import clipcut
from clipcut import Searcher
from clipcut.errors import InputError
from helpers import ingest_quickly, run, write_video

CONFIG = """<View><Image name="image" value="$image"/>
<RectangleLabels name="label" toName="image"><Label value="car"/></RectangleLabels></View>"""


def test_the_command_names_the_files_that_it_copies(database, tmp_path):
    (tmp_path / "set").mkdir()
    taken = Searcher.open().search("fog").hits[0].fields["path"]
    shutil.copy(taken, tmp_path / "set")
    run("search", "fog", "--copy-to", "set", "--format", "coco", "--output", "set/coco.json")
    names = [image["file_name"] for image in COCO("set/coco.json").dataset["images"]]
    assert names == [each["file"] for each in json.loads((tmp_path / "set/manifest.json").read_text())["files"]]
    assert "-2." in names[0]
    tasks = json.loads(
        run("search", "fog", "--format", "label-studio", "--url-prefix", "https://x/", "--copy-to", "new/set").stdout
    )
    assert all((tmp_path / "new/set" / task["data"]["image"].removeprefix("https://x/")).exists() for task in tasks)
    with pytest.raises(InputError, match="without --regions"):
        clipcut.to_coco(Searcher.open().search("fog"), suggest_boxes=True)
    with pytest.raises(InputError, match="another set"):
        clipcut.to_coco(Searcher.open().search("snow"), "set")


def test_boxes_of_turned_pictures_and_frames(scenes, tmp_path):
    from label_studio_sdk.label_interface import LabelInterface

    (photos := tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[274] = 6
    Image.open(next(scenes.glob("fog/*"))).save(photos / "a #1 ü.jpg", exif=exif)
    write_video(photos / "drive.mp4", ["sunny day"])
    ingest_quickly(tmp_path / "a.db", "frames", photos, regions=True)
    result = Searcher.open(tmp_path / "a.db").search("car").recut(2, "All rows.")
    unexported = clipcut.to_coco(result, suggest_boxes=True)
    clipcut.export_set(result, folder := tmp_path / "my set")
    assert clipcut.to_coco(result, folder, suggest_boxes=True) == unexported
    assert clipcut.to_coco(result, folder)["annotations"] == []
    (tmp_path / "coco.json").write_text(json.dumps(unexported))
    coco, interface = COCO(tmp_path / "coco.json"), LabelInterface(CONFIG)
    tasks = clipcut.to_label_studio(result, folder, suggest_boxes=True)
    for image, task in zip(coco.loadImgs(coco.getImgIds()), tasks, strict=True):
        (annotation,) = coco.loadAnns(coco.getAnnIds(image["id"], coco.getCatIds(["car"])))
        assert (image["width"], image["height"]) == ((480, 320) if "drive" in image["file_name"] else (320, 480))
        assert unquote(task["data"]["image"]) == f"/data/local-files/?d=my set/{image['file_name']}"
        assert (folder / image["file_name"]).exists()
        assert interface.validate_task({"data": task["data"]})  # the SDK raises on any task with predictions
        assert interface.validate_prediction(task["predictions"][0])
        shares = task["predictions"][0]["result"][0]["value"]
        sides = [image["width"], image["height"]] * 2
        expected = [shares[name] * side / 100 for name, side in zip(("x", "y", "width", "height"), sides, strict=True)]
        assert annotation["bbox"] == pytest.approx(expected, abs=0.1)
