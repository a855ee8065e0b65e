"""The page and the report, in a real browser."""

import json
import re
import shutil
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import COMMAND, run, search

pytestmark = pytest.mark.slow

HOSTILE = 'snow</script><img src=x onerror="document.title=1">'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

expect.set_options(timeout=60_000)


@pytest.fixture
def address(database, tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPCUT_DATA_DIR", str(tmp_path / "data"))
    with subprocess.Popen([*COMMAND, "review", "snow", "--no-browser"], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"http://127\S+/", line)))
        finally:
            process.terminate()


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda request: re.match("http://127|data:|file:|blob:", request.url) or problems.append(request)
        )
        yield page
        assert not problems


def pictures_load(page):
    page.wait_for_selector("figure img")
    return page.locator("figure img").first.evaluate("image => image.decode().then(() => image.naturalWidth > 0)")


def test_the_whole_task_in_the_browser(address, page, tmp_path):
    hits = len(search("snow")["hits"])  # a search works while the page is open
    page.goto(address)
    expect(page.locator("#hits")).to_have_text(str(hits))
    assert pictures_load(page)

    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 100)
    expect(page.locator("#hits")).to_have_text("80")
    page.mouse.up()
    page.click("#reset")
    expect(page.locator("#hits")).to_have_text(str(hits))

    page.click("[data-tab=hits]")
    page.keyboard.type("yn")
    expect(page.locator("figure.no")).to_have_count(1)
    page.keyboard.type("uy")
    expect(page.locator("figure.yes")).to_have_count(2)
    page.click("[data-tab=teach]")
    page.keyboard.type("y")
    page.click("[data-tab=check]")
    expect(page.locator("#labels")).to_have_text("3")
    page.keyboard.type("yyyyy")
    expect(page.locator("#certificate")).to_contain_text("5 of 5 random")
    expect(page.locator("#labels")).to_have_text("3")

    page.click("#export summary")
    with page.expect_download() as download:
        page.click("[data-download=json]")
    assert str(len(json.loads(download.value.path().read_text())["hits"])) == page.inner_text("#hits")
    page.click("#export summary")
    page.click("#copy")
    expect(page.locator("#toast")).to_contain_text("Copied")
    assert json.loads((tmp_path / "clipcut-set-1/manifest.json").read_text())["certificate"]["labels"] == 5
    assert search("snow", "--refined")["labels"] == 8

    page.fill("#prompt", HOSTILE)
    page.press("#prompt", "Enter")
    expect(page).to_have_title(f"{HOSTILE} · clipcut")
    page.fill("#prompt", "fog " * 99)
    page.press("#prompt", "Enter")
    expect(page.locator("#toast")).to_contain_text("too long")


def test_only_its_own_page_is_served_and_only_rows_by_id(address, scenes):
    client, own = httpx.Client(base_url=address, trust_env=False), {"Origin": address.rstrip("/")}
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
    for headers in ({}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert client.post("/api/state", headers=headers).status_code == 403
    name = client.post("/api/state", headers=own).json()["search"]
    row = client.post("/api/rows", json={"search": name, "list": "hits"}, headers=own).json()["rows"][0]
    assert client.get("/image", params={"id": row["id"]}).content.startswith(b"\xff\xd8")
    assert client.get("/image", params={"id": row["id"]}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    for other in (row["name"], "../x", "9" * 20, "1"):
        assert client.get("/image", params={"id": other}).status_code == 400
    stale = client.post("/api/label", json={"search": "old", "id": row["id"], "certifying": False}, headers=own)
    assert "Another tab" in stale.json()["error"]


def test_the_report_needs_nothing_else(database, page, tmp_path):
    run("search", HOSTILE, "--report", "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(HOSTILE)
    assert pictures_load(page)
    assert page.title() == f"{HOSTILE} · clipcut"
