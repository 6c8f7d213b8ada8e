"""Serves the page, and answers its questions about one system, on the loopback address."""

import json
import math
import os
import socket
from collections.abc import Callable
from contextvars import Context
from functools import partial
from importlib.resources import files
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fmltool.engine import Engine
from fmltool.errors import FmlError, InputError
from fmltool.views.explorer import scenes
from fmltool.views.explorer.following import FollowedFile, Snapshot

LOOPBACK = "127.0.0.1"
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/explorer.js": ("explorer.js", "text/javascript"),
    "/cards.js": ("cards.js", "text/javascript"),
    "/drawing.js": ("drawing.js", "text/javascript"),
    "/surface.js": ("surface.js", "text/javascript"),
}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]

Question = dict[str, Any]


class Explorer:
    """Listens from the start, so that `url` is known; `run` answers until `stop` or Ctrl-C."""

    def __init__(self, file: FollowedFile, port: int = 0) -> None:
        self._socket = _listen(port)
        self.url = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/"
        config = uvicorn.Config(_application(file), headers=_HEADERS, log_level="error", ws="none")
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        with self._socket:
            # A fresh context leaves `quick_start` behind: sliders need the compiled kernels.
            Context().run(self._server.run, [self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise FmlError(f"port {port} cannot be used: {cause}", hint="leave out --port") from None
    # asyncio turns off Nagle's algorithm, and its wait of 40 ms, only if the socket names TCP.
    return socket.socket(proto=socket.IPPROTO_TCP, fileno=bound.detach())


def _application(file: FollowedFile) -> Starlette:
    answers = {"/terms": _terms, "/inference": _inference, "/surface": _surface}
    routes = [Route(path, partial(_page_file, *kind)) for path, kind in _PAGE_FILES.items()]
    routes.append(Route("/system", partial(_system, file)))
    routes += [
        Route(path, partial(_answer, file, answer), methods=["POST"])
        for path, answer in answers.items()
    ]
    # Another Host means that a foreign page has pointed its own name at this machine.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return Starlette(routes=routes, middleware=[hosts])


def _page_file(name: str, media_type: str, _request: Request) -> Response:
    return Response((files(__package__) / "page" / name).read_bytes(), media_type=media_type)


def _system(file: FollowedFile, request: Request) -> Response:
    snapshot = file.current()
    if request.query_params.get("known") == snapshot.version:
        return Response(status_code=204)
    return JSONResponse(scenes.system_scene(snapshot))


async def _answer(
    file: FollowedFile, answer: Callable[[Snapshot, Question], scenes.Scene], request: Request
) -> Response:
    # A browser lets no foreign page send this type without our consent.
    if request.headers.get("content-type") != "application/json":
        return JSONResponse({"error": "the question must be JSON"}, 415)
    return await run_in_threadpool(_reply, file, answer, await request.body())


def _reply(
    file: FollowedFile, answer: Callable[[Snapshot, Question], scenes.Scene], body: bytes
) -> Response:
    snapshot = file.current()
    try:
        question = _parse(body)
        if question.get("version") != snapshot.version:
            return JSONResponse({"error": "the file has changed"}, 409)
        return JSONResponse(answer(snapshot, question))
    except FmlError as error:
        return JSONResponse({"error": str(error)}, 400)


def _parse(body: bytes) -> Question:
    try:
        question = json.loads(body, parse_int=float)
    except (ValueError, RecursionError):
        question = None
    if not isinstance(question, dict):
        raise InputError("the question must be a JSON object")
    return question


def _terms(snapshot: Snapshot, question: Question) -> scenes.Scene:
    if snapshot.system is None:
        raise InputError("the file cannot be read")
    return scenes.terms_scene(snapshot.system, str(question.get("variable")))


def _inference(snapshot: Snapshot, question: Question) -> scenes.Scene:
    return scenes.inference_scene(_engine(snapshot), _values(question))


def _surface(snapshot: Snapshot, question: Question) -> scenes.Scene:
    over = question.get("over")
    if not isinstance(over, list) or len(over) not in (1, 2):
        raise InputError("a surface is over one or two inputs")
    names, output = list(map(str, over)), str(question.get("output"))
    return scenes.surface_scene(_engine(snapshot), _values(question), names, output)


def _engine(snapshot: Snapshot) -> Engine:
    if snapshot.engine is None:
        raise InputError("the system cannot be evaluated")
    return snapshot.engine


def _values(question: Question) -> dict[str, float]:
    values = question.get("values")
    if not isinstance(values, dict) or not all(
        isinstance(value, float) and math.isfinite(value) for value in values.values()
    ):
        raise InputError("each input needs a number")
    return values
