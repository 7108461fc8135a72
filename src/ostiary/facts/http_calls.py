"""Calls outside services for policies. It has a session of its own, so no cluster credential can leak."""

import asyncio
import ssl
from collections.abc import Iterable
from functools import lru_cache
from typing import Self

import aiohttp
import orjson
from yarl import URL

from ostiary.facts.allow_list import UrlParts, allows
from ostiary.facts.limits import Limits
from ostiary.facts.tenancy import check_question
from ostiary.kube.transport import read_bounded
from ostiary.model.lookups import HttpCall, LookupFailed, NoSource, Question
from ostiary.model.url_credentials import shown_url
from ostiary.model.values import Json, JsonObject
from ostiary.process.proxies import proxy_for
from ostiary.sharing import SharedCalls

_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class HttpCalls:
    """A FactSource for HttpCall alone. Use it with `async with`."""

    def __init__(self, allowed: Iterable[UrlParts], limits: Limits | None = None) -> None:
        self._allowed = tuple(allowed)
        self._limits = limits or Limits()
        self._shared: SharedCalls[JsonObject] = SharedCalls()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self._limits.concurrency),
            headers={"User-Agent": "ostiary"},
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._shared.close()
        await self._session.close()

    async def fetch(self, question: Question) -> Json:
        check_question(question)
        call = question.query
        if not isinstance(call, HttpCall):
            raise NoSource(f"there is no cluster to answer a {type(call).__name__}")
        if call.method == "GET":
            return await self._shared.call(call, lambda: self._call(call))
        return await self._call(call)

    async def _call(self, call: HttpCall) -> JsonObject:
        # A query or a password may be a secret, and errors are shown to whoever made the request.
        shown = shown_url(call.url)
        try:
            url = URL(call.url)
            async with asyncio.timeout(self._limits.seconds):
                return await self._follow(call, url)
        except TimeoutError:
            raise LookupFailed(f"{shown} did not answer in {self._limits.seconds:g} s") from None
        except aiohttp.ClientHttpProxyError as error:
            raise LookupFailed(f"the proxy answered with status {error.status} for {shown}") from None
        except aiohttp.ClientResponseError as error:
            raise LookupFailed(f"{shown} sent a malformed reply: {error.message}") from None
        except ValueError as error:  # Its text quotes the URL, or a header.
            cause = error if isinstance(error, OSError) else "its URL, a header or a redirect is malformed"
            raise LookupFailed(f"cannot {call.method} {shown}: {cause}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise LookupFailed(f"cannot {call.method} {shown}: {error}") from None

    async def _follow(self, call: HttpCall, url: URL) -> JsonObject:
        method, body, headers = call.method, call.body.encode() or None, list(call.headers)
        if body and not any(name.lower() == "content-type" for name, _ in headers):
            headers.append(("Content-Type", "application/json"))
        tls = _trusting(call.ca_bundle) if call.ca_bundle else True
        for _ in range(_MAX_REDIRECTS + 1):
            if not allows(self._allowed, url.scheme, url.raw_host or "", url.port or 0, url.path):
                raise LookupFailed(f"{_without_secrets(url)} is not allowed; add it with --allow-http")
            async with self._session.request(
                method, url, data=body, headers=headers, ssl=tls, allow_redirects=False, proxy=proxy_for(url)
            ) as response:
                # Only a GET is repeated: anything else is sent once.
                follows = response.status == 303 or (method == "GET" and response.status in _REDIRECTS)
                if not follows or "Location" not in response.headers:
                    return {"status": response.status, "body": await self._decode(response)}
                target = url.join(URL(response.headers["Location"]))
            if target.origin() != url.origin():
                headers = []
            method, body, url = "GET", None, target
        raise LookupFailed(f"{_without_secrets(url)} redirects more than {_MAX_REDIRECTS} times")

    async def _decode(self, response: aiohttp.ClientResponse) -> Json:
        content = await read_bounded(response, self._limits.max_bytes)
        if content is None:
            raise LookupFailed(
                f"the reply of {_without_secrets(response.url)} is larger than "
                f"{self._limits.max_bytes} bytes; ask for less, or raise --max-lookup-size"
            )
        try:
            return orjson.loads(content)
        except ValueError:
            return content.decode(errors="replace")


@lru_cache(maxsize=32)
def _trusting(ca_bundle: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=ca_bundle)
    except (ssl.SSLError, TypeError):
        raise LookupFailed("caBundle holds no PEM certificate") from None
    return context


def _without_secrets(url: URL) -> str:
    return shown_url(str(url))
