import av
import numpy as np
import pytest
from PIL import ImageDraw

from clipcut import Searcher
from clipcut.demo.scenes import draw_scene
from helpers import ingest_quickly, stored_rows

pytestmark = pytest.mark.slow


def write_still_scene(path, change):
    """Six seconds of 720p with a sensor's noise. `change` may alter the frame of each second."""
    scene, random = draw_scene("sunny day", 3).resize((1280, 720)), np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 1, {"preset": "ultrafast", "g": "2"}, width=1280, height=720)
        for second in range(6):
            noisy = change(scene.copy(), second) + random.normal(0, 3, (720, 1280, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8))))
        container.mux(stream.encode())


def with_small_object(scene, second):
    """A faint figure of 8 by 20 pixels, from the fourth second on."""
    if second >= 3:
        ImageDraw.Draw(scene).rectangle((700, 600, 707, 619), tuple(each + 40 for each in scene.getpixel((704, 610))))
    return np.asarray(scene)


@pytest.mark.parametrize(
    ("change", "options", "embedded"),
    [
        (with_small_object, {}, [0, 3]),
        (with_small_object, {"regions": True}, [0, 3]),
        (with_small_object, {"reuse_stills": False}, [0, 1, 2, 3, 4, 5]),
        (lambda scene, second: np.asarray(scene) - 0.7 * second, {}, None),
    ],
)
def test_only_frames_that_show_a_change_are_embedded(tmp_path, change, options, embedded):
    write_still_scene(tmp_path / "still.mp4", change)
    ingest_quickly(tmp_path / "a.db", "frames", tmp_path / "still.mp4", **options)
    searcher = Searcher.open(tmp_path / "a.db")
    vectors = [row["vector"] for row in stored_rows(searcher)]
    new = [at for at in range(6) if not at or not np.array_equal(vectors[at], vectors[at - 1])]
    assert new == embedded if embedded else 1 < len(new) < 6  # dusk adds up
    assert not options.get("regions") or searcher.select().by_region.without_regions == 0
