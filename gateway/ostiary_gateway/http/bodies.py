"""Reads a request's body within limits of time and memory, and decodes as little of it as will do."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from ostiary_gateway.dispatch.shedding import SMALL_BYTES
from ostiary_gateway.http.replies import RequestRefused

_MAX_BODY_BYTES = 8 * 1024 * 1024
_MAX_ARRIVING_BYTES = 128 * 1024 * 1024
_Decoded = TypeVar("_Decoded")


class BodyReader:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._arriving_bytes = 0

    async def read(self, request: web.BaseRequest) -> bytes:
        """Read a body that did not come with its headers."""
        too_large = RequestRefused(413, f"the body is larger than {_MAX_BODY_BYTES >> 20} MiB")
        if (request.content_length or 0) > _MAX_BODY_BYTES:
            raise too_large
        if request.transport and request.headers.get("Expect", "").lower() == "100-continue":
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        chunks, size = [], 0
        try:
            async with asyncio.timeout(self._timeout):
                while chunk := await request.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    self._arriving_bytes += len(chunk)
                    if size > _MAX_BODY_BYTES:
                        raise too_large
                    if self._arriving_bytes > _MAX_ARRIVING_BYTES and size > SMALL_BYTES:
                        raise RequestRefused(503, "too many large bodies are arriving at once")
        except TimeoutError:
            raise RequestRefused(408, f"the body did not arrive within {self._timeout:g}s") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise RequestRefused(400, "the body broke off") from None
        finally:
            self._arriving_bytes -= size
        return b"".join(chunks)


def decode_or_refuse(decode: Callable[[bytes], _Decoded], body: bytes) -> _Decoded:
    try:
        return decode(body)
    except msgspec.ValidationError as error:
        raise RequestRefused(400, f"the body is not an AdmissionReview: {str(error)[:300]}") from None
    except RecursionError:
        raise RequestRefused(400, "the body is nested too deeply") from None
    except ValueError as error:
        raise RequestRefused(400, f"the body is not valid JSON: {error}") from None
