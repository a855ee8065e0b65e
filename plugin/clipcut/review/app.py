"""The page's requests. Each says which collection and which view it is about."""

import hashlib
import threading
from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

from clipcut.errors import ClipcutError, InputError, PictureError
from clipcut.labels.saved import SavedLabels
from clipcut.media.locations import picture_fields
from clipcut.output import html
from clipcut.output import view as page
from clipcut.output.records import to_json
from clipcut.review import exports
from clipcut.review.lists import ListName, next_rows
from clipcut.review.pictures import Pictures
from clipcut.review.searches import Searches, Shown, digest_of
from clipcut.review.serving import only_from_this_page
from clipcut.review.views import Question, View
from clipcut.search.result import SearchResult
from clipcut.searcher import Searcher
from clipcut.support.arrays import Ints

Text = Annotated[str, Body()]
Ids = Annotated[tuple[str, ...], Body()]

_SIDES = {"small": 480, "large": 1600, "full": None}
_SAMPLE_ROWS = 48


class Review:
    """One collection under review. Searches and labels are worked on one request at a time."""

    def __init__(self, searcher: Searcher) -> None:
        assert searcher.place is not None
        self.name, self.place = searcher.layout.schema.name, searcher.place
        self._searcher, self._lock = searcher, threading.Lock()
        self._pictures = Pictures(searcher)
        self._searches = Searches(searcher, self._pictures)

    def open_ahead(self, question: Question) -> SearchResult:
        """The search that a page is about to ask for."""
        return self._searches.open_ahead(question).show(View(question)).result

    def image(self, id: str, size: Literal["small", "large", "full"] = "small") -> Response:
        return Response(html.thumbnail(self._pictures.location(id), _SIDES[size]), media_type="image/jpeg")

    def start(self) -> Response:
        """What the page shows before any search: some pictures, and the queries that have labels."""
        with self._lock:
            rows = self._searcher.select().rows
            some = np.arange(0, len(rows.keys), len(rows.keys) // _SAMPLE_ROWS + 1)
            keys, fields = rows.keys[some].tolist(), picture_fields(rows, some)
            self._pictures.remember(keys, fields)
            taught = Counter(label.entry.prompt for label in SavedLabels(rows, self.place).load().in_use)
        return _json({"total": len(rows.keys), "cards": list(map(page.card_of, keys, fields)), "taught": taught})

    def state(
        self,
        view: View,
        seen: Ids = (),
        afresh: Annotated[bool, Body()] = False,
        target: Annotated[float, Body(gt=0, lt=1)] = 0.9,
    ) -> Response:
        """The figures, and the marks of the pictures `seen`. Times are text, since JavaScript would round them."""
        with self._lock:
            search = self._searches.get(view.question, afresh)
            shown, answers, positions = search.show(view), search.answers, search.positions_of(seen)
            marks = page.marks(shown.result, np.array(list(positions.values()), np.intp))
            own = {
                "meaning": shown.result.meaning,
                "digest": digest_of(shown.result),
                "latestNs": str(answers.latest_ns),
                "fittedNs": str(shown.fitted_ns),
                "unfitted": len(dict(answers.given.items() ^ answers.as_of(shown.fitted_ns).items())),
                "guarantee": shown.guarantee and shown.guarantee.progress(target),
                "warnings": search.warnings,
                "marks": dict(zip(positions, marks, strict=True)),
            }
            return _json(page.state(shown.result) | own)

    def rows(self, view: View, name: Annotated[ListName, Body()], seen: Ids = ()) -> Response:
        with self._lock:
            search = self._searches.get(view.question)
            shown = search.show(view)
            positions, has_more = next_rows(name, search, shown, list(search.positions_of(seen).values()))
            return _json({"cards": self._cards(shown, positions), "hasMore": has_more})

    def cards(self, view: View, ids: Ids) -> Response:
        with self._lock:
            search = self._searches.get(view.question)
            return _json(self._cards(search.show(view), np.array(list(search.positions_of(ids).values()), np.intp)))

    def answer(self, question: Question, answers: Annotated[dict[str, bool | None], Body()]) -> None:
        """None takes a label back. It returns once the labels are on disk."""
        with self._lock:
            self._searches.get(question).answer(answers)

    def download(self, view: View, digest: Text, kind: Annotated[exports.Download, Body()]) -> Response:
        return Response(exports.download(self._as_seen(view, digest), kind), media_type="application/octet-stream")

    def copy(self, view: View, digest: Text, folder: Text) -> Response:
        return _json({"path": str(exports.copy_pictures(self._as_seen(view, digest), folder))})

    def _as_seen(self, view: View, digest: str) -> Shown:
        """An export holds the hits that the page counted, or is refused."""
        with self._lock:
            shown = self._searches.get(view.question).show(view)
            if digest_of(shown.result) != digest:
                raise InputError(
                    "The hits have just changed, and nothing was exported. Look at them, and export again."
                )
            return shown

    def _cards(self, shown: Shown, positions: Ints) -> list[dict[str, Any]]:
        fields = picture_fields(shown.result, positions)
        self._pictures.remember(shown.result.keys[positions].tolist(), fields)
        return page.cards(shown.result, positions, fields)


def create_app(review: Review) -> FastAPI:
    own = hashlib.sha256(ascii(review.place).encode()).hexdigest()[:16]

    def check_collection(collection: str) -> None:
        if collection != own:  # or a page that was left open would label another collection's rows
            raise ClipcutError("This address now serves another collection. Reload the page to review that one.")

    api = APIRouter(prefix="/api", dependencies=[Depends(check_collection)])
    api.get("/image")(review.image)
    for request in (review.start, review.state, review.rows, review.cards, review.answer, review.download, review.copy):
        api.post(f"/{request.__name__}")(request)
    app = FastAPI(openapi_url=None)
    app.include_router(api)
    app.get("/")(lambda: HTMLResponse(html.render("review.html", "clipcut.review", collection=own, name=review.name)))
    app.middleware("http")(only_from_this_page)
    for kind in (ClipcutError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _json(document: dict[str, Any] | list[Any], status: int = 200) -> Response:
    return Response(to_json(document), status, media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    """The page keeps an answer, and sends it again later, unless the status says that the request itself is wrong."""
    if isinstance(error, RequestValidationError):
        (first, *_) = error.errors()
        error = InputError(f"The address has a bad {' '.join(map(str, first['loc'][2:])) or 'part'}: {first['msg']}.")
    return _json({"error": str(error)}, 400 if isinstance(error, InputError | PictureError) else 503)
