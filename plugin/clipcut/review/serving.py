"""Serves the page on loopback, to this machine's browser alone."""

import socket
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from clipcut.errors import InputError

_USUAL_PORTS = range(20_000, 30_000)  # below those that systems hand out for outgoing connections
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def listen(port: int | None, place: str) -> socket.socket:
    """By default each collection has its own port, so that its open pages find a restarted server."""
    if port is None:
        with suppress(InputError):
            return listen(_USUAL_PORTS[zlib.crc32(ascii(place).encode()) % len(_USUAL_PORTS)], place)
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: it is taken or not allowed. Choose another --port.") from error


def server_of(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))


async def only_from_this_page(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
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
