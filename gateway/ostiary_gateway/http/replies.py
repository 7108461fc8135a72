"""Whole HTTP responses, as bytes."""

from http import HTTPStatus

_JSON = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n%bContent-Length: %d\r\n\r\n%b"
_TEXT = b"HTTP/1.1 %d %b\r\nContent-Type: text/plain; charset=utf-8\r\n%bContent-Length: %d\r\n\r\n%b"


class RequestRefused(Exception):
    """A request that is no usable review. It gets this status and reason as text."""

    def __init__(self, code: int, reason: str) -> None:
        self.code = code
        self.reason = reason


def review_reply(body: bytes, unevaluated: str = "") -> bytes:
    headers = b"Ostiary-Unevaluated: %b\r\n" % unevaluated.encode() if unevaluated else b""
    return _JSON % (headers, len(body), body)


def text_reply(code: int, text: str) -> bytes:
    body = f"{text}\n".encode(errors="replace")
    headers = b"Allow: POST\r\n" if code == HTTPStatus.METHOD_NOT_ALLOWED else b""
    return _TEXT % (code, HTTPStatus(code).phrase.encode(), headers, len(body), body)


def closing(reply: bytes) -> bytes:
    """The same reply, telling the client that the connection ends with it."""
    return reply.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
