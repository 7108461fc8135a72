"""HTTP to registries: authentication, redirects, retries, and bounds on what comes back."""

import asyncio
import errno
import random
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import aiohttp
import orjson
from msgspec import Struct
from yarl import URL

from ostiary.images.addresses import GuardedConnector, Hop, taking
from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.logins import Login
from ostiary.images.settings import ImageSettings
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import dig
from ostiary.model.wildcard import matches

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
# What go-containerregistry tries again, and its pauses.
_PASSING_STATUSES = (408, 429, 499, 500, 502, 503, 504, 522)
_PASSING_ERRORS = (errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE, errno.ETIMEDOUT, socket.EAI_AGAIN)
_PAUSES, _JITTER = (0.1, 0.3), 0.1
_CONNECTIONS, _CONNECTIONS_PER_HOST = 512, 16
_MAX_TOKEN_BYTES = 256 * 1024
_REMEMBERED = 1024
_PROBE = aiohttp.ClientTimeout(total=5)
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]*))')


class Repository(Struct, frozen=True):
    """A repository, and how one asker may reach it. Answers are shared only between equal ones."""

    host: str
    name: str
    logins: tuple[Login, ...] = ()
    insecure: bool = False

    def __str__(self) -> str:
        return f"{self.host}/{self.name}"


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    address: str  # of the server that answered


class Unauthorized(LookupFailed):
    """The registry wants other credentials."""


class NotSecure(LookupFailed):
    """The registry has no TLS, or no certificate that is trusted."""


class BadContent(LookupFailed):
    """What the repository holds is unusable. Whoever can push may cause this, so it fails a verification."""


class RegistryTransport:
    def __init__(self, settings: ImageSettings) -> None:
        self._settings = settings
        self._session = aiohttp.ClientSession(
            connector=GuardedConnector(_CONNECTIONS, _CONNECTIONS_PER_HOST),
            headers={"User-Agent": "ostiary"},
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
        )
        self._schemes: Cache[str] = Cache(_REMEMBERED)
        self._tokens: Cache[str] = Cache(_REMEMBERED)
        self._accepted: dict[Repository, str] = {}  # the Authorization header that last worked

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self._settings.authorities:
            context.load_verify_locations(cadata=self._settings.authorities)
        return context

    async def close(self) -> None:
        await self._schemes.close()
        await self._tokens.close()
        await self._session.close()

    async def request(self, repository: Repository, method: str, path: str, accept: str, limit: int) -> Reply:
        """Ask for a path below a repository, logging in if need be. A body over `limit` is an error."""
        try:
            url = URL(f"{await self._scheme(repository)}://{repository.host}/v2/{repository.name}/{path}")
            return await self._authorized(repository, method, url, accept, limit)
        except aiohttp.ClientSSLError as error:
            raise NotSecure(
                f"cannot reach {repository.host}: {error.os_error}; give its CA with --registry-ca, "
                "or allow it with --insecure-registry"
            ) from None
        except aiohttp.ClientResponseError:
            raise LookupFailed(f"{repository.host} sent a malformed reply") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Other texts may quote a redirect's URL, which holds a signature.
            reason = (
                error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            )
            raise LookupFailed(f"cannot reach {repository.host}: {reason}") from None

    async def _authorized(
        self, repository: Repository, method: str, url: URL, accept: str, limit: int
    ) -> Reply:
        async def send(authorization: str) -> Reply:
            return await self._follow(repository, method, url, {"Accept": accept}, authorization, limit)

        reply = await send(self._accepted.get(repository, ""))
        if reply.status not in (401, 403):
            return reply
        self._accepted.pop(repository, None)
        challenge, home = reply.headers.get("WWW-Authenticate", ""), reply.address
        for login in (*repository.logins, Login()):
            if authorization := await self._answer(challenge, repository, login, home):
                reply = await send(authorization)
                if reply.status not in (401, 403):
                    if len(self._accepted) >= _REMEMBERED:
                        self._accepted.clear()
                    self._accepted[repository] = authorization
                    return reply
        problem = (
            "refused the credentials"
            if repository.logins
            else "needs credentials; name a pull secret, or see --registry-config"
        )
        raise Unauthorized(f"{repository} {problem}")

    async def _answer(self, challenge: str, repository: Repository, login: Login, home: str) -> str:
        scheme = challenge.partition(" ")[0].lower()
        if login.registry_token:
            return f"Bearer {login.registry_token}"
        if scheme != "bearer":
            return login.basic if scheme == "basic" and login.password else ""
        found = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(challenge)}
        # A mirror may know the repository by another name. No right but to pull is ever asked for.
        pulls = [scope for scope in found.get("scope", "").split() if scope.endswith(":pull")]
        scopes = tuple(dict.fromkeys([*pulls, f"repository:{repository.name}:pull"]))
        key = repository, login, found.get("realm", ""), found.get("service", ""), scopes
        return (await self._tokens.get(key, lambda: self._token(*key, home))).value

    async def _token(
        self,
        repository: Repository,
        login: Login,
        realm: str,
        service: str,
        scopes: tuple[str, ...],
        home: str,
    ) -> CacheEntry[str]:
        if login.identity_token:
            form = {
                "service": service,
                "scope": " ".join(scopes),
                "grant_type": "refresh_token",
                "refresh_token": login.identity_token,
                "client_id": "ostiary",
            }
            reply = await self._send(repository, "POST", URL(realm), {}, _MAX_TOKEN_BYTES, home, form)
        else:
            url, basic = (
                URL(realm).update_query(service=service, scope=scopes),
                login.basic if login.password else "",
            )
            reply = await self._follow(repository, "GET", url, {}, basic, _MAX_TOKEN_BYTES, home)
        if reply.status in (400, 401, 403):
            return lasting(0, "")
        if reply.status != 200:
            raise LookupFailed(f"the token service of {repository.host} answered with status {reply.status}")
        granted = orjson.loads(reply.body)
        token = dig(granted, "token") or dig(granted, "access_token")
        return lasting(0, f"Bearer {token}" if token else "")

    async def _follow(
        self,
        repository: Repository,
        method: str,
        url: URL,
        headers: dict[str, str],
        secret: str,
        limit: int,
        home: str | None = None,
    ) -> Reply:
        """`home` is the registry's address. Without it, this is the request that finds it out."""
        origin = url.origin()
        for _ in range(_MAX_REDIRECTS + 1):
            at_origin = url.origin() == origin
            sent = headers | {"Authorization": secret} if secret and at_origin else headers
            reply = await self._send(repository, method, url, sent, limit, home)
            if reply.status in (401, 403) and not at_origin:  # Its challenge must not be answered.
                raise LookupFailed(f"{repository.host} redirected to {url.host}, which refused the request")
            if reply.status not in _REDIRECTS:
                return reply
            home = home or reply.address
            url = url.join(URL(reply.headers.get("Location", ""), encoded=True))
        raise LookupFailed(f"{repository.host} redirected more than {_MAX_REDIRECTS} times")

    async def _send(
        self,
        repository: Repository,
        method: str,
        url: URL,
        headers: dict[str, str],
        limit: int,
        home: str | None,
        form: dict[str, str] | None = None,
    ) -> Reply:
        host = url.host_port_subcomponent or ""
        insecure = self.allows_insecure(host) or (
            repository.insecure and url.host == URL(f"//{repository.host}").host
        )
        if url.scheme != "https" and not (insecure and url.scheme == "http"):
            raise LookupFailed(
                f"{repository.host} points to {url.scheme}://{host}, which is not HTTPS; "
                "allow it with --insecure-registry"
            )
        trusted = any(matches(pattern, host) for pattern in self._settings.helper_hosts)
        hop, tls = Hop(None if trusted else home), not insecure and self._tls

        async def attempt() -> Reply:
            async with self._session.request(
                method, url, headers=headers, data=form, ssl=tls, allow_redirects=False
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > limit:
                        fault = BadContent if response.status == 200 else LookupFailed
                        raise fault(f"{repository} sent more than {limit} bytes")
                return Reply(response.status, response.headers, bytes(body), hop.reached)

        try:
            with taking(hop):
                return await _with_retries(attempt)
        except aiohttp.ClientConnectorError:
            if not hop.refused or hop.reached:
                raise
            raise LookupFailed(
                f"{repository.host} points to {host}, a private address that is not its own; "
                "allow it with --registry-helper-host"
            ) from None

    def allows_insecure(self, host: str) -> bool:
        return any(matches(pattern, host) for pattern in self._settings.insecure_registries)

    async def _scheme(self, repository: Repository) -> str:
        async def probe() -> CacheEntry[str]:
            url = f"https://{repository.host}/v2/"
            try:
                with taking(Hop()):
                    async with self._session.head(url, ssl=False, timeout=_PROBE):
                        return lasting(600, "https")
            except aiohttp.ClientSSLError:
                return lasting(600, "http")
            except (aiohttp.ClientError, TimeoutError):
                return lasting(10, "http")

        return (await self._schemes.get(repository.host, probe)).value if repository.insecure else "https"


async def _with_retries(attempt: Callable[[], Awaitable[Reply]]) -> Reply:
    for pause in _PAUSES:
        try:
            reply = await attempt()
            if reply.status not in _PASSING_STATUSES:
                return reply
        except (aiohttp.ClientError, OSError) as error:
            if not _may_pass(error):
                raise
        await asyncio.sleep(pause * (1 + _JITTER * random.random()))
    return await attempt()


def _may_pass(error: Exception) -> bool:
    """A connection that broke may work next time. A refused one, or a bad certificate, will not."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    broke = aiohttp.ServerConnectionError | aiohttp.ClientPayloadError | ConnectionResetError
    return isinstance(cause, broke) or getattr(cause, "errno", None) in _PASSING_ERRORS
