"""Serves the review page, and works it as a person would."""

import json
import threading

from playwright.sync_api import expect

from clipcut.review.app import Review, create_app
from clipcut.review.serving import listen, server_of

IS_SETTLED = """() => (page.state || document.body.dataset.phase === "start") && !outbox.waiting.length
  && page.refreshed === page.refreshes && gallery.lists.length && gallery.lists.every((list) => !list.extending)"""
HAS_LOADED = (
    "() => !gallery.current || ($('lightbox').open ? $('stage') : gallery.current.node).querySelector('img').complete"
)


class Served:
    """The page of one searcher. A restart forgets all that the server held."""

    def __init__(self, searcher):
        self.searcher, self.port = searcher, 0

    def start(self):
        listener = listen(self.port, self.searcher.place)
        self.port, self._server = listener.getsockname()[1], server_of(create_app(Review(self.searcher)))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])
        self._thread.start()
        return self

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
        self.searcher.close()

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}/"

    def open(self, context, view=""):
        page = context.new_page()
        page.goto(f"{self.address}#{view}")
        return settled(page)

    def labels(self, query, **terms):
        """The saved ones, by id as text."""
        result = self.searcher.refine(query, **terms)
        return {str(result.keys[position]): matches for position, matches in result.labels.items()}


def settled(page):
    page.wait_for_function(IS_SETTLED)
    page.wait_for_function(HAS_LOADED)
    return page


def press(page, *keys):
    """Each once the picture is there to be seen."""
    for key in keys:
        page.wait_for_function(f"() => gallery.current && ({HAS_LOADED})()")
        page.keyboard.press(key)
    settled(page)


def click(page, selector):
    page.click(selector)
    settled(page)


def submit(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")
    settled(page)


def drag_cut(page, share):
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + 80)
    page.mouse.up()
    settled(page)


def hits(page):
    return int(page.inner_text("#hits").replace(",", ""))


def shown_ids(page, selector="figure"):
    return page.locator(selector).evaluate_all("nodes => nodes.map((node) => node.dataset.id)")


def current_id(page):
    return page.get_attribute("figure.current", "data-id")


def download(page, kind):
    page.click("#export")
    with page.expect_download() as started:
        page.click(f"[data-download={kind}]")
    return started.value


def exported(page):
    """Hits as JSON, which must be as many as the page says."""
    document = json.loads(download(page, "json").path().read_text())
    expect(page.locator("#hits")).to_have_text(f"{len(document['hits']):,}")
    return document | {"ids": [str(hit["id"]) for hit in document["hits"]]}
