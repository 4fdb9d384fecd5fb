"""Sends the requests of `urllib.request`, `requests` and `httpx` through the host.

A component has neither sockets nor TLS. The host has both, and follows redirects itself.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.imports.types import Entry

from . import _host
from ._host import http

# These say where a message goes and where it ends, so the host alone sets them.
CONNECTION_HEADERS = {
    *("connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization"),
    *("proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"),
}

Headers = Iterable[tuple[str, str | bytes]]
Body = str | bytes | bytearray | memoryview | Iterable[str | bytes] | None


def install() -> None:
    """Adapts the clients that the agent has imported."""
    for name, adapt in [
        ("urllib.request", adapt_urllib),
        ("requests", adapt_requests),
        ("httpx", adapt_httpx),
    ]:
        if name in sys.modules:
            adapt(sys.modules[name])


def send(
    method: str, url: str, headers: Headers, body: Body, failure: type[Exception]
) -> http.Response:
    """Raises `failure`, with the host's reason, if there is no response."""
    entries = [
        Entry(name, value.decode("latin-1") if isinstance(value, bytes) else str(value))
        for name, value in headers
        if name.lower() not in CONNECTION_HEADERS
    ]
    chunks = [body] if isinstance(body, str | bytes | bytearray | memoryview) else body or []
    data = b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
    try:
        return http.send(http.Request(method, url, entries, data))
    except Err as error:
        raise failure(_host.describe(error)) from error


def pairs(response: http.Response) -> list[tuple[str, str]]:
    kept = (it for it in response.headers if it.name.lower() not in CONNECTION_HEADERS)
    return [(it.name, it.value) for it in kept] + [("content-length", str(len(response.body)))]


class Wire:
    """A response as `http.client` would find it on a socket."""

    def __init__(self, response: http.Response) -> None:
        reason = sys.modules["http.client"].responses.get(response.status, "")
        rows = [f"HTTP/1.1 {response.status} {reason}", *map(": ".join, pairs(response)), "", ""]
        self.data = "\r\n".join(rows).encode() + response.body

    def makefile(self, _: str) -> io.BytesIO:
        return io.BytesIO(self.data)


def adapt_urllib(urllib: ModuleType) -> None:
    def open_(_: object, request: Any) -> object:  # noqa: ANN401
        method, url = request.get_method(), request.full_url
        sent = send(method, url, request.header_items(), request.data, urllib.URLError)
        response = sys.modules["http.client"].HTTPResponse(Wire(sent), method=method)
        response.begin()
        response.url, response.msg = url, response.reason
        return response

    handler = urllib.HTTPHandler
    handler.http_open = handler.https_open = open_
    handler.https_request = handler.http_request


def adapt_requests(requests: ModuleType) -> None:
    def send_(adapter: Any, request: Any, *_: object, **__: object) -> object:  # noqa: ANN401
        headers = request.headers.items()
        sent = send(request.method, request.url, headers, request.body, requests.ConnectionError)
        original = sys.modules["http.client"].HTTPResponse(Wire(sent), method=request.method)
        original.begin()
        raw = sys.modules["urllib3"].HTTPResponse(
            body=original,
            headers=pairs(sent),
            status=sent.status,
            reason=original.reason,
            preload_content=False,
            original_response=original,
            request_method=request.method,
        )
        return adapter.build_response(request, raw)

    requests.adapters.HTTPAdapter.send = send_


def adapt_httpx(httpx: ModuleType) -> None:
    def handle(_: object, request: Any) -> object:  # noqa: ANN401
        headers = request.headers.multi_items()
        sent = send(request.method, str(request.url), headers, request.read(), httpx.ConnectError)
        raw = [(name.encode(), value.encode()) for name, value in pairs(sent)]
        return httpx.Response(sent.status, headers=raw, stream=httpx.ByteStream(sent.body))

    transport = httpx.HTTPTransport
    transport.__init__ = transport.close = transport.__exit__ = lambda *_, **__: None
    transport.__enter__ = lambda self: self
    transport.handle_request = handle
