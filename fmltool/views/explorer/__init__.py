"""The rule viewer's server: it serves the page and one system, on the loopback address."""

import json
import math
import os
import socket
import threading
import warnings
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fmltool import formats
from fmltool.common.files import PathLike
from fmltool.engine import Engine
from fmltool.errors import FmlError, FmlWarning, InputError
from fmltool.model import FuzzySystem
from fmltool.views.explorer import scenes

LOOPBACK = "127.0.0.1"
_PAGE_FILES = ("index.html", "style.css", "explorer.js", "cards.js", "drawing.js", "surface.js")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


@dataclass(frozen=True)
class Snapshot:
    """The file at one moment. While it is broken, the system is the last one that could be read."""

    version: str = ""
    system: FuzzySystem | None = None
    engine: Engine | None = None
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    stale: bool = False


class FollowedFile:
    """A system's file, read again whenever it changes."""

    def __init__(self, path: PathLike, **reading: Any) -> None:
        self.path = Path(path)
        self._reading = reading
        self._snapshot = Snapshot()
        self._lock = threading.Lock()

    def current(self) -> Snapshot:
        with self._lock:
            version = self._version()
            if version != self._snapshot.version:
                self._snapshot = self._read(version)
            return self._snapshot

    def _version(self) -> str:
        try:
            status = self.path.stat()
        except OSError:
            return "missing"
        return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"

    def _read(self, version: str) -> Snapshot:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", FmlWarning)
                system = formats.load(self.path, **self._reading)
        except FmlError as error:
            last = self._snapshot
            stale = last.system is not None
            return replace(last, version=version, errors=_lines(error), warnings=(), stale=stale)
        remarks = [each.message for each in caught if each.category is FmlWarning]
        try:
            return Snapshot(version, system, Engine(system), (), _lines(*remarks))
        except FmlError as error:  # without rules, say, there are still terms to look at
            return Snapshot(version, system, None, _lines(error), _lines(*remarks))


def _lines(*messages: object) -> tuple[str, ...]:
    """One line for each finding, without the heading that a list of them has."""
    lines = (line for message in messages for line in str(message).splitlines())
    return tuple(line for line in lines if not line.endswith(" errors:"))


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
    paths = {"/" + name.removesuffix("index.html"): name for name in _PAGE_FILES}
    routes = [Route(path, partial(_page_file, name)) for path, name in paths.items()]
    routes.append(Route("/system", partial(_system, file)))
    for path in ("/terms", "/inference", "/surface"):
        routes.append(Route(path, partial(_post, file, path), methods=["POST"]))
    # Another Host means that a foreign page has pointed its own name at this machine.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return Starlette(routes=routes, middleware=[hosts])


def _page_file(name: str, _request: Request) -> Response:
    content = (files(__package__) / "page" / name).read_bytes()
    return Response(content, media_type=_MEDIA_TYPES[Path(name).suffix])


def _system(file: FollowedFile, request: Request) -> Response:
    snapshot = file.current()
    if request.query_params.get("known") == snapshot.version:
        return Response(status_code=204)
    status = {key: getattr(snapshot, key) for key in ("version", "errors", "warnings", "stale")}
    return JSONResponse(status | scenes.system_scene(snapshot.system, snapshot.engine))


async def _post(file: FollowedFile, path: str, request: Request) -> Response:
    # A browser lets no foreign page send this type without our consent.
    if request.headers.get("content-type") != "application/json":
        return JSONResponse({"error": "the question must be JSON"}, 415)
    return await run_in_threadpool(_reply, file, path, await request.body())


def _reply(file: FollowedFile, path: str, body: bytes) -> Response:
    snapshot, query = file.current(), None
    with suppress(ValueError, RecursionError):
        query = json.loads(body, parse_int=float)
    if not isinstance(query, dict):
        return JSONResponse({"error": "the question must be a JSON object"}, 400)
    if query.get("version") != snapshot.version:
        return JSONResponse({"error": "the file has changed"}, 409)
    try:
        return JSONResponse(_scene(snapshot, path, query))
    except FmlError as error:
        return JSONResponse({"error": str(error)}, 400)


def _scene(snapshot: Snapshot, path: str, query: dict[str, Any]) -> scenes.Scene:
    if snapshot.system and path == "/terms":
        return scenes.terms_scene(snapshot.system, str(query.get("variable")))
    if snapshot.engine is None:
        raise InputError("the system cannot be evaluated")
    values, over = query.get("values"), query.get("over")
    if not isinstance(values, dict) or not all(
        isinstance(value, float) and math.isfinite(value) for value in values.values()
    ):
        raise InputError("each input needs a number")
    if path == "/inference":
        return scenes.inference_scene(snapshot.engine, values)
    if not isinstance(over, list) or len(over) not in (1, 2):
        raise InputError("a surface is over one or two inputs")
    names, output = list(map(str, over)), str(query.get("output"))
    return scenes.surface_scene(snapshot.engine, values, names, output)
