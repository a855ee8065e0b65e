"""The page's requests. None of them carries a path."""

import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from clipcut.errors import ClipcutError, InputError, PictureError
from clipcut.output import view
from clipcut.output.formats import FORMATS
from clipcut.output.records import to_json
from clipcut.output.sets import export_set
from clipcut.review.session import Session
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.searcher import Searcher

Text = Annotated[str, Body(embed=True)]

_SIDES = {"small": 480, "large": 1600}
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_app(searcher: Searcher, session: Session) -> FastAPI:
    """Further searches keep the filter of the first `session`."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_only_from_this_page)
    for kind in (ClipcutError, OSError):
        app.add_exception_handler(kind, _explain)
    lock = threading.Lock()

    @contextmanager
    def current(search: str) -> Iterator[Session]:
        with lock:
            if search != session.name:  # or one tab's answers would be saved under another's prompt
                raise InputError("Another tab has searched since. Reload this page.")
            yield session

    @app.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse(view.render())

    @app.get("/image")
    def image(id: str, size: Literal["small", "large"] = "small") -> Response:
        shown = session
        return Response(view.thumbnail(shown.result, shown.position_of(id), _SIDES[size]), media_type="image/jpeg")

    @app.post("/api/state")
    def state() -> dict[str, Any]:
        with lock:
            return session.state()

    @app.post("/api/search")
    def new_search(prompt: Text) -> dict[str, Any]:
        nonlocal session
        with lock:
            session = Session(searcher.select(session.result.filter), prompt)
            return session.state()

    @app.post("/api/threshold")
    def move_cut(search: Text, threshold: Annotated[float | None, Body(ge=-1, le=3)] = None) -> dict[str, Any]:
        with current(search) as reviewed:
            reviewed.move_cut(threshold)
            return reviewed.state()

    @app.post("/api/label")
    def label(
        search: Text, id: Text, certifying: Annotated[bool, Body()], matches: Annotated[bool | None, Body()] = None
    ) -> dict[str, Any]:
        with current(search) as reviewed:
            reviewed.label(reviewed.position_of(id), matches, certifying)
            return reviewed.state()

    @app.post("/api/rows")
    def rows(search: Text, list: Text, start: Annotated[int, Body(ge=0)] = 0) -> dict[str, Any]:
        with current(search) as reviewed:
            return {"rows": reviewed.rows(list, start)}

    @app.post("/api/download")
    def download(search: Text, format: Annotated[Literal["csv", "json", "parquet", "cutoff"], Body()]) -> Response:
        with current(search) as reviewed:
            result = reviewed.result
            data = (
                to_json(SavedCutoff.of(result).document())
                if format == "cutoff"
                else FORMATS[format](result.with_fields(None))
            )
        return Response(data, media_type="application/octet-stream")

    @app.post("/api/copy")
    def copy(search: Text) -> dict[str, str]:
        with current(search) as reviewed:
            folder = next(path for number in count(1) if not (path := Path(f"clipcut-set-{number}")).exists())
            export_set(reviewed.result, folder, certificate=reviewed.certificate)
            return {"message": f"Copied {len(reviewed.result.positions):,} pictures to {folder.resolve()}."}

    return app


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: it is taken or not allowed. Choose another --port.") from error


def serve(app: FastAPI, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)).run([listener])


async def _only_from_this_page(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    """Any web site can send requests to loopback, or point its own name there. Its port may be forwarded by ssh."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    is_local = host.partition(":")[0] in ("127.0.0.1", "localhost")
    is_own = origin == f"http://{host}" or (origin is None and request.method == "GET")
    is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.url.path != "/"
    if not is_local or not is_own or is_embedded:
        return JSONResponse({"error": "This server answers only its own page, on this machine."}, 403)
    response = await respond(request)
    response.headers.update(_HEADERS)
    return response


def _explain(request: Request, error: Exception) -> Response:
    return Response(
        to_json({"error": str(error)}), 404 if isinstance(error, PictureError) else 400, media_type="application/json"
    )
