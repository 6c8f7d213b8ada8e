"""The designer's server: it serves the page and one session, on the loopback address."""

import json
import os
import secrets
import signal
import socket
import sys
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from fmltool.designer.session import Session
from fmltool.errors import FmlError
from fmltool.views.explorer import PAGE, as_json

LOOPBACK = "127.0.0.1"
MOST_TABLE_BYTES, MOST_REQUEST_BYTES = 64 << 20, 4 << 20
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


class _WarningServer(uvicorn.Server):
    """With unsaved work, the first Ctrl-C only warns."""

    def __init__(self, config: uvicorn.Config, session: Session) -> None:
        super().__init__(config)
        self._session, self._warned = session, False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT and self._session.modified and not self._warned:
            self._warned = True
            sys.stderr.write("\nThere are unsaved changes. Press Ctrl-C again to drop them.\n")
        else:
            super().handle_exit(sig, frame)


class Server:
    """Listens from the start, so that `url` is known; `run` answers until `stop` or Ctrl-C."""

    def __init__(self, session: Session, port: int = 0) -> None:
        self._session, self._socket = session, _listen(port)
        self._secret, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{port}/{self._secret}/"
        paths = ("/", "/{secret}/", "/{secret}/{name}")
        application = Starlette(
            routes=[Route(path, self._respond, methods=["GET", "POST"]) for path in paths]
        )
        config = uvicorn.Config(
            application, headers=_HEADERS, log_level="error", access_log=False, ws="none"
        )
        self._server = _WarningServer(config, session)

    def run(self) -> None:
        with self._socket:
            try:
                self._server.run([self._socket])
            finally:
                self._session.stop_tuning()

    def stop(self) -> None:
        self._server.should_exit = True

    def _admits(self, request: Request) -> bool:
        host, secret = request.headers.get("host", ""), request.path_params.get("secret", "")
        return (
            secrets.compare_digest(secret.encode(errors="replace"), self._secret.encode())
            # Another host means that a foreign page has pointed its own name at this machine.
            and host.partition(":")[0] in (LOOPBACK, "localhost")
            and request.headers.get("origin") in (None, f"http://{host}")
        )

    async def _respond(self, request: Request) -> Response:
        if not self._admits(request):
            return PlainTextResponse("Open the whole address that fmltool explore printed.", 403)
        name = request.path_params.get("name", "index.html")
        if request.method != "POST":
            if name not in (file.name for file in PAGE.iterdir()):
                return PlainTextResponse("There is no such page.", 404)
            return Response((PAGE / name).read_bytes(), media_type=_MEDIA_TYPES[Path(name).suffix])
        body, most = bytearray(), MOST_TABLE_BYTES if name == "table" else MOST_REQUEST_BYTES
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                return JSONResponse({"error": f"the upload is larger than {most >> 20} MB"}, 413)
        file = request.query_params.get("file", "")
        return await run_in_threadpool(self._answer, name, bytes(body), file)

    def _answer(self, name: str, body: bytes, file: str) -> Response:
        try:
            ask = partial(self._session.answer, name)
            answer = ask(file=file, data=body) if name == "table" else ask(**json.loads(body))
        except FmlError as error:
            return JSONResponse({"error": error.message, "hint": error.hint}, 400)
        except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
            return JSONResponse({"error": f"the request is not understood: {error}"}, 400)
        return Response(as_json(answer), media_type="application/json")


def _listen(port: int) -> socket.socket:
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise FmlError(f"port {port} cannot be used: {cause}", hint="leave out --port") from None
    # asyncio turns off Nagle's algorithm, and its wait of 40 ms, only if the socket names TCP.
    return socket.socket(proto=socket.IPPROTO_TCP, fileno=bound.detach())
