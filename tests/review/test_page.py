"""What the page and the report offer, in a real browser."""

import re
import subprocess

import httpx
import pytest
from driving import Served, click, current_id, download, drag_cut, exported, hits, press, settled, shown_ids, submit
from PIL import Image
from playwright.sync_api import expect

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from helpers import COMMAND, ingest_quickly, run, search, stored_rows, write_video

pytestmark = pytest.mark.slow

HOSTILE = 'snow</script><img src=x onerror="document.title=1">'
OVERFLOWS = "() => document.documentElement.scrollWidth > innerWidth"


def test_the_command_serves_its_query_at_the_same_address_each_time(database, context):
    addresses = []
    for arguments in (["snow", "--not", "night"], []):
        command = [*COMMAND, "review", *arguments, "--no-browser"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                addresses.append(next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))))
                (page := context.new_page()).goto(addresses[-1])
                if arguments:
                    press(settled(page), "n")
                    assert hits(page) == len(search("snow", "--not", "night", "--refined")["hits"])
                else:
                    expect(page.locator("#start button")).to_have_text(["snow not night", "snow NOT night · 1"])
            finally:
                process.terminate()
    assert addresses[0] == f"{addresses[1]}#prompt=snow&not=night"


def test_back_returns_to_each_prompt_cut_and_tab(embedded, context):
    page = embedded.open(context)
    submit(page, "#prompt", "snow")
    fitted = hits(page)
    drag_cut(page, 1)
    click(page, "[data-tab=hits]")
    submit(page, "#prompt", HOSTILE)
    assert page.title() == f"{HOSTILE} · clipcut"
    for tab, count in (("All hits", 80), ("At the cut", 80), ("At the cut", fitted)):
        page.go_back()
        assert (settled(page).inner_text("[aria-current=true]"), hits(page)) == (tab, count)
    page.fill("#prompt", "fog " * 99)
    page.press("#prompt", "Enter")
    expect(page.locator("#failure")).to_contain_text("too long")


def test_many_are_answered_at_once_and_changed_in_my_labels(embedded, context):
    page = embedded.open(context, "prompt=snow&tab=hits")
    ids = shown_ids(page)
    page.locator(".pick").nth(1).click()
    page.locator(".pick").nth(4).click(modifiers=["Shift"])
    press(page, "y")
    assert embedded.labels("snow") == dict.fromkeys(ids[1:5], True)
    click(page, f"[data-id='{ids[0]}'] button.no")
    press(page, "Enter", "Escape")  # must not press that button again
    click(page, "[data-tab=labels]")
    assert (set(shown_ids(page, ".list.yes figure")), shown_ids(page, ".list.no figure")) == (set(ids[1:5]), ids[:1])
    press(page, "a", "c")
    assert embedded.labels("snow") == {}
    press(page, "u")
    assert embedded.labels("snow") == dict.fromkeys(ids[1:5], True) | {ids[0]: False}


def test_similar_pictures_terms_filters_and_thinning_are_the_command_lines(embedded, context):
    page = embedded.open(context, "prompt=snow&tab=hits")
    path = page.get_attribute("figure.current", "title")
    press(page, "f")
    assert exported(page)["hits"] == search("--image", path)["hits"]
    click(page, "#like")
    submit(page, "#prompt", "fog")
    page.select_option("#role", "or")
    submit(page, "#term-text", "snow")
    submit(page, "#filter", "width > 0")
    click(page, "#dedupe")
    assert exported(page)["hits"] == search("fog", "--or", "snow", "--filter", "width > 0", "--dedupe")["hits"]
    assert download(page, "csv").suggested_filename == "fog-or-snow.csv"
    page.click("#export")
    page.keyboard.press("Escape")
    expect(page.locator("#export-menu")).to_be_hidden()
    submit(page, "#prompt", "a slice of pizza")
    click(page, "#chips button")
    click(page, "#invitation button")
    assert len(shown_ids(page, ".teach figure")) == 4


def test_frames_show_their_time_and_box_and_can_be_capped(tmp_path, context):
    video = write_video(tmp_path / f"{'a long name ' * 8}.mp4", ["fog", "night", "snow", "fog"])
    ingest_quickly(tmp_path / "video.db", "frames", video, fps=2, regions=True)
    with Served(Searcher.open(tmp_path / "video.db")) as served:
        page = served.open(context, "prompt=fog&tab=hits&cut=2_0")
        time, caption = (page.locator(each).first.bounding_box() for each in (".time", "figcaption"))
        assert time["x"] + time["width"] <= caption["x"] + caption["width"]
        (box,) = [hit["box"] for hit in exported(page)["hits"] if str(hit["id"]) == current_id(page)]
        press(page, "Enter", "z")
        page.wait_for_function("() => $('stage').scrollWidth > $('stage').clientWidth")
        drawn = page.locator("#stage rect").evaluate(
            "(node) => { const { x, width } = node.getBBox(); return [x, x + width]; }"
        )
        assert drawn == pytest.approx([480 * box[0], 480 * box[2]], abs=1)
        press(page, "f")
        expect(page).to_have_title(re.compile(r"pictures like a long name .* at [\d.]+ s"))
        submit(page, "#per-video", "2")
        assert hits(page) <= 2


def test_every_view_fits_a_laptop_and_a_phone(embedded, context):
    page = embedded.open(context, "prompt=snow&tab=certify")
    expect(page.locator("figure.current .picture")).to_be_in_viewport(ratio=1)
    assert page.locator("figure.current .picture").bounding_box()["height"] > 350
    page.set_viewport_size({"width": 390, "height": 750})
    for tab in ("cut", "hits", "teach", "labels", "certify"):
        click(page, f"nav [data-tab={tab}]")
        assert not page.evaluate(OVERFLOWS), tab


def test_only_its_own_page_is_served_and_only_rows_by_id(embedded, tmp_path):
    client, own = httpx.Client(base_url=embedded.address, trust_env=False), {"Origin": embedded.address.rstrip("/")}
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
    client.params = {"collection": re.search(r'COLLECTION = "(\w+)"', client.get("/").text)[1]}
    for headers in ({}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert client.post("/api/start", headers=headers).status_code == 403
    card = client.post("/api/start", headers=own).json()["cards"][0]
    assert client.get("/api/image", params={"id": card["id"]}).content.startswith(b"\xff\xd8")
    assert (
        client.get("/api/image", params={"id": card["id"]}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    )
    for other in (card["name"], "../x", "9" * 19, "1"):
        assert client.get("/api/image", params={"id": other}).status_code == 400

    view = {"question": {"prompt": "snow"}}
    answer = view | {"answers": {card["id"]: True}}
    assert "another collection" in client.post("/api/answer", params={"collection": "x"}, json=answer, headers=own).text
    assert embedded.labels("snow") == {}
    bad_cut = {"view": view | {"cut": {"threshold": "nan", "fitted_ns": 0}}}
    assert "bad cut" in client.post("/api/state", json=bad_cut, headers=own).json()["error"]
    digest = client.post("/api/state", json={"view": view}, headers=own).json()["digest"]
    for folder in ("../outside", str(tmp_path.parent / "outside"), ".", "clipcut.db"):
        copy = client.post("/api/copy", json={"view": view, "digest": digest, "folder": folder}, headers=own)
        assert copy.status_code == 400
    assert not (tmp_path.parent / "outside").exists()


def test_a_guarantee_says_so_when_an_ingest_has_changed_its_hits(embedded, context, scenes, tmp_path):
    page = embedded.open(context, "prompt=snow&tab=certify")
    press(page, *"yyy")
    Image.open(page.get_attribute("figure.current", "title")).save(tmp_path / "one more.png")
    run("ingest", tmp_path / "one more.png")
    page.reload()
    expect(settled(page).locator("#void")).to_be_visible()
    expect(page.locator("#certificate")).to_be_hidden()


def test_the_report_needs_nothing_else_and_says_how_it_was_made(database, scenes, context, tmp_path):
    example, page = next((scenes / "snow").iterdir()), context.new_page()
    run("search", HOSTILE, "--image", example, "--filter", "width > 7", "--report", "report.html")
    page.set_viewport_size({"width": 390, "height": 750})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.title() == f"{HOSTILE} and pictures like {example.name} · clipcut"
    expect(page.locator("#about")).to_contain_text(re.compile(r"width > 7.*ViT-B-32.*\d{4}-\d\d-\d\d"))
    for image in (page.locator("#examples img"), page.locator("figure img").first):
        image.scroll_into_view_if_needed()
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth > 0)")
    expect(page.locator(".inside h2")).to_contain_text(re.compile(r"last \d+ of the \d+ hits"))
    assert not page.evaluate(OVERFLOWS)

    run("certify", "snow", "--answers", scenes, "--report", "certified.html")
    page.goto((tmp_path / "certified.html").as_uri())
    expect(page.locator("#certificate")).to_contain_text("With 95% confidence")


def test_the_page_shows_pictures_from_another_field(database, lite, context):
    lite.create_collection("theirs", 512)
    rows = enumerate(stored_rows(Searcher.open(database)))
    lite.insert("theirs", [{"id": n, "vector": row["vector"], "file": row["path"]} for n, row in rows])
    with Served(Searcher(lite, "theirs", model=FAST_MODEL, path_field="file")) as served:
        page = served.open(context, "prompt=fog")
        page.wait_for_function(
            "() => [...document.querySelectorAll('#gallery img')].some((img) => img.naturalWidth > 0)"
        )
        assert "fog" in page.evaluate("gallery.current.name")
