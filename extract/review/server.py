"""HTTP on loopback, for the page's own requests only."""

import errno
import json
import os
import re
import sys
import traceback
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl

from unmask.exits import message_of
from unmask.review.routes import OutOfDate, answer
from unmask.review.session import NotFound, Review
from unmask.schemas.errors import UnmaskError, UsageError
from unmask.terminal import say

DEFAULT_PORT = 8642
MAX_BODY_BYTES = 32 * 2**20
_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Any port, since an SSH tunnel may change it.
_OWN_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES = (
    (NotFound, HTTPStatus.NOT_FOUND),
    (OutOfDate, HTTPStatus.CONFLICT),
    (UsageError, HTTPStatus.BAD_REQUEST),
)


class Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 64  # the page asks for all its modules at once
    allow_reuse_address = os.name == "posix"  # on Windows it would share a port that is in use

    def __init__(self, review: Review, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.review = review
        self.files = {f"/{file.name}": file for file in _STATIC.iterdir() if file.suffix in _TYPES}
        self.files["/"] = _STATIC / "index.html"
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also ask DNS for this machine's name

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a browser drops the requests that it no longer needs
            say(traceback.format_exc())


def listen(review: Review, port: int | None) -> ReviewServer:
    try:
        return ReviewServer(review, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return ReviewServer(review, 0)
        raise UsageError(f"cannot listen on port {port} ({error.strerror}); choose another --port") from None


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    server_version, sys_version = "unmask", ""
    timeout = 60

    def do_GET(self) -> None:
        try:
            reply = self._reply()
        except Exception as failure:
            if not isinstance(failure, Refused | UnmaskError | OSError):
                say(traceback.format_exc())
            message = str(failure) if isinstance(failure, Refused) else message_of(failure)
            reply = _status_of(failure), "application/json", json.dumps({"error": message}).encode()
        status, kind, content = reply
        self.send_response(status)
        kind += "; charset=utf-8" if kind.startswith("text/") else ""
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _reply(self) -> tuple[HTTPStatus, str, bytes]:
        path, _, query = self.path.partition("?")
        self._check_caller(is_page=path == "/" and self.command == "GET")
        if self.command == "GET" and (file := self.server.files.get(path)):
            return HTTPStatus.OK, _TYPES[file.suffix], file.read_bytes()
        if not path.startswith("/api/"):
            raise NotFound("there is no such address")
        body = self._body() if self.command == "POST" else None
        found = answer(self.server.review, self.command, path.split("/")[2:], dict(parse_qsl(query)), body)
        if isinstance(found, bytes):
            return HTTPStatus.OK, "image/jpeg", found
        return HTTPStatus.OK, "application/json", json.dumps(found, separators=(",", ":")).encode()

    def _check_caller(self, is_page: bool) -> None:
        """Any site that is open in the browser can send requests to loopback, also under its own name."""
        host = self.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            raise Refused(HTTPStatus.FORBIDDEN, f"this page only answers at {self.server.url}")
        is_own_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        # A link from elsewhere may open the page; it cannot read it.
        is_own_site = is_page or self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if not (is_own_origin and is_own_site):
            raise Refused(HTTPStatus.FORBIDDEN, "requests from other sites are refused")

    def _body(self) -> dict[str, Any]:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,18}", length):
            raise Refused(HTTPStatus.LENGTH_REQUIRED, "the request needs a Content-Length")
        if int(length) > MAX_BODY_BYTES:
            limit = f"a request may have at most {MAX_BODY_BYTES:,} bytes"
            raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)
        content = self.rfile.read(int(length))
        if self.headers.get_content_type() != "application/json":
            raise Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the request must be application/json")
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise UsageError("the request must be a JSON object")
        return body


def _status_of(failure: Exception) -> HTTPStatus:
    if isinstance(failure, Refused):
        return failure.status
    known = (status for kind, status in _STATUSES if isinstance(failure, kind))
    return next(known, HTTPStatus.INTERNAL_SERVER_ERROR)
