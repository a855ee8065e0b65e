"""No answer is lost or misplaced in a real browser, on the embedded scenes and on a large server collection."""

import json
import re

import pytest
from driving import click, current_id, download, drag_cut, exported, hits, press, settled, shown_ids, submit
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_rejections_cost_only_their_own_pictures(served, context):
    page = served.open(context, "prompt=snow&tab=hits")
    before = hits(page)
    press(page, *"nnnnn")
    assert hits(page) == before - 5 == len(served.searcher.refine("snow").ids)


def test_the_lightbox_shows_the_picture_that_is_answered(served, context):
    page = served.open(context, "prompt=snow&tab=hits")
    third = shown_ids(page)[2]
    press(page, "Enter", "ArrowRight", "ArrowRight")
    expect(page.locator("#stage img")).to_have_attribute("src", re.compile(f"id={third}&"))
    press(page, "y", "ArrowLeft")
    expect(page.locator("#lightbox [data-answer=yes]")).to_have_attribute("aria-pressed", "true")
    assert served.labels("snow") == {third: True}


def test_an_answer_lands_only_on_a_picture_that_was_shown_for_its_prompt(served, context):
    page, held = served.open(context, "prompt=snow&tab=hits"), []
    first = current_id(page)
    page.route("**/api/{answer,image}?*", lambda route: held.append(route))
    page.keyboard.press("y")  # still on its way when the prompt changes
    page.fill("#prompt", "night")
    page.press("#prompt", "Enter")
    page.keyboard.type("nn")
    expect(page.locator("figure")).to_have_count(0)
    held.pop(0).continue_()
    page.wait_for_selector("figure.current")
    page.keyboard.type("y")  # its picture has not loaded
    expect(page.locator("#toast")).to_contain_text("not taken")
    assert (served.labels("snow"), served.labels("night")) == ({first: True}, {})
    page.unroute_all(behavior="ignoreErrors")


def test_each_browser_tab_has_its_own_prompt_and_cut(served, context):
    dragged, plain, other = (served.open(context, f"prompt={prompt}") for prompt in ("snow", "snow", "night"))
    fitted = hits(plain)
    drag_cut(dragged, 0.06)
    assert 0 < len(exported(dragged)["ids"]) < fitted == len(exported(plain)["ids"])
    assert exported(other)["prompt"] == "night"

    press(dragged, "ArrowDown")
    click(dragged, "[data-tab=hits]")
    press(dragged, "n")
    plain.click("#export")
    plain.click("[data-download=csv]")  # it still counts the rejected picture
    expect(plain.locator("#toast")).to_contain_text("nothing was exported")
    assert len(exported(settled(plain))["ids"]) == fitted - 1


def test_a_dragged_cut_outlives_labels_undo_and_a_restart(served, context):
    page = served.open(context, "prompt=snow&tab=hits")
    press(page, "y")
    drag_cut(page, 0.6)
    placed = exported(page)
    press(page, "ArrowRight", "y", "n")
    assert (exported(page)["threshold"], hits(page)) == (placed["threshold"], len(placed["ids"]) - 1)
    served.stop()
    served.start()
    page.reload()
    press(settled(page), "u")
    assert exported(page)["ids"] == placed["ids"]
    click(page, "#held button")
    assert hits(page) == len(served.searcher.refine("snow").ids)


def test_a_guarantee_is_never_dropped_silently_and_its_rejections_are_not_exported(served, context, tmp_path):
    page = served.open(context, "prompt=snow&tab=certify&target=80")
    before, rejected = hits(page), current_id(page)
    expect(page.locator("#remaining")).to_contain_text("answers to go")
    press(page, "n")
    expect(page.locator("#certificate")).to_be_hidden()  # not "at least 0%"
    press(page, *"yyyyyy")
    claim = page.inner_text("#certificate")
    assert "(6 of 7 random" in claim
    assert (hits(page), page.inner_text("#labels")) == (before - 1, "7")

    click(page, "#chart")
    submit(page, "#prompt", "snow")
    served.stop()
    served.start()
    page.reload()
    assert settled(page).inner_text("#certificate") == claim
    click(page, "[data-tab=cut]")
    click(page, ".outside figure button.no")
    assert page.inner_text("#certificate") == claim
    drag_cut(page, 0.7)
    expect(page.locator("#certificate")).to_be_hidden()
    click(page, "#earlier button")
    assert page.inner_text("#certificate") == claim

    document = exported(page)
    assert rejected not in document["ids"]
    assert (document["certificate"]["labels"], document["certificate"]["matches"]) == (7, 6)
    assert claim in download(page, "report").path().read_text()
    if before < 100:
        page.click("#export")
        submit(page, "#folder", "sets/my snow")
        expect(page.locator("#copied")).to_contain_text(str(tmp_path / "sets/my snow"))
        manifest = json.loads((tmp_path / "sets/my snow/manifest.json").read_text())
        assert (manifest["certificate"], len(manifest["files"])) == (document["certificate"], before - 1)


def test_all_hits_shows_each_hit_once_while_labels_move_the_cut(served, context, monkeypatch):
    monkeypatch.setattr("clipcut.review.lists._USUAL_ROWS", 5 if served.searcher.layout.schema.model else 60)
    rare = "" if served.searcher.layout.schema.model else f"&filter=id<{2**62 + 1000}"
    page = served.open(context, f"prompt=snow&tab=hits{rare}")
    press(page, *"ynyyn")
    while page.locator(".more").is_visible():
        page.locator(".more").dispatch_event("click")
        settled(page)
    shown = shown_ids(page)
    assert len(shown) == len(set(shown))
    assert set(exported(page)["ids"]) <= set(shown)


def test_answers_wait_for_a_stopped_server(served, context):
    page = served.open(context, "prompt=snow&tab=hits")
    first, second = shown_ids(page)[:2]
    press(page, "ArrowRight", "ArrowLeft")
    served.stop()
    page.keyboard.type("yn")
    expect(page.locator("#unsaved")).to_contain_text("2 answers")
    served.start()
    expect(page.locator("#labels")).to_have_text("2")
    expect(page.locator("#unsaved")).to_have_count(0)
    assert served.labels("snow") == {first: True, second: False}


def test_teaching_a_compound_query_with_skip_and_undo(served, context):
    page = served.open(context, "prompt=snow&or=fog&not=night&tab=teach")
    skipped, _, _, last = asked = shown_ids(page)
    press(page, *"syny")
    assert not set(asked) & set(shown_ids(page))
    page.reload()
    press(settled(page), "u")
    assert current_id(page) == last
    labels = served.labels("snow", or_=["fog"], not_=["night"])
    assert labels == {asked[1]: True, asked[2]: False}
    assert skipped not in labels
    assert hits(page) == len(served.searcher.refine("snow", or_=["fog"], not_=["night"]).ids)
