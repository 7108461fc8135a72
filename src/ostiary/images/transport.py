"""HTTP to registries: authentication, redirects, retries, and bounds on what comes back."""

import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import aiohttp
import orjson
from msgspec import Struct
from yarl import URL

from ostiary.images.addresses import GuardedConnector, Hop, resolves_to_public, taking
from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.clouds.helpers import LoginHelper
from ostiary.images.clouds.services import CloudServices
from ostiary.images.logins import Login
from ostiary.images.retries import Reply, with_retries
from ostiary.images.settings import ImageSettings
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import dig
from ostiary.model.wildcard import matches
from ostiary.process.proxies import proxy_for
from ostiary.process.trust import client_context

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_CONNECTIONS, _CONNECTIONS_PER_HOST = 512, 16
_MAX_TOKEN_BYTES = 256 * 1024
_NO_HOME = "none"  # as a server's own address, it leaves only the public ones
_REMEMBERED = 1024
_PROBE = aiohttp.ClientTimeout(total=5)
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]*))')


class Repository(Struct, frozen=True):
    """A repository, and how one asker may reach it. Answers are shared only between equal ones."""

    host: str
    name: str
    logins: tuple[Login, ...] = ()
    insecure: bool = False
    helpers: tuple[LoginHelper, ...] = ()  # asked once the logins are refused
    rights: str = "pull"

    def __str__(self) -> str:
        return f"{self.host}/{self.name}"


class Upload(NamedTuple):
    content: bytes
    media_type: str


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
        self.clouds = CloudServices(settings)
        self._schemes: Cache[str] = Cache(_REMEMBERED)
        self._tokens: Cache[str] = Cache(_REMEMBERED)
        self._accepted: dict[Repository, str] = {}  # the Authorization header that last worked

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = client_context()
        if self._settings.authorities:
            context.load_verify_locations(cadata=self._settings.authorities)
        return context

    async def close(self) -> None:
        await self.clouds.close()
        await self._schemes.close()
        await self._tokens.close()
        await self._session.close()

    async def request(
        self,
        repository: Repository,
        method: str,
        path: str,
        accept: str,
        limit: int,
        upload: Upload | None = None,
    ) -> Reply:
        """Ask for a path below a repository, logging in if need be. A body over `limit` is an error.

        A path that starts with `/` is one that the registry gave, and is sent as it is.
        """
        with _explaining_faults(repository):
            origin = f"{await self._scheme(repository)}://{repository.host}"
            if path.startswith("/"):
                url = URL(origin + path, encoded=True)
            else:
                url = URL(f"{origin}/v2/{repository.name}/{path}")
            return await self._authorized(repository, method, url, accept, limit, upload)

    async def download(self, url: str, limit: int, *, private: bool, plain: bool = False) -> Reply:
        """GET a file from a server that is no registry, with no login.

        `private` lets the server be at any address, as a registry may be. `plain` allows an `http://` URL.
        """
        try:
            target = URL(url)
        except ValueError:
            target = URL()
        if target.scheme not in ("http", "https") or not target.host:
            raise LookupFailed(f"{url[:200]} is not an http:// or https:// URL")
        server = Repository(
            target.host_port_subcomponent or "", "", insecure=plain and target.scheme == "http"
        )
        with _explaining_faults(server):
            return await self._follow(server, "GET", target, {}, "", limit, None if private else _NO_HOME)

    async def _authorized(
        self, repository: Repository, method: str, url: URL, accept: str, limit: int, upload: Upload | None
    ) -> Reply:
        headers = {"Accept": accept} | ({"Content-Type": upload.media_type} if upload else {})
        content = upload.content if upload else None

        async def send(authorization: str) -> Reply:
            return await self._follow(repository, method, url, headers, authorization, limit, content=content)

        reply = await send(self._accepted.get(repository, ""))
        if reply.status not in (401, 403):
            return reply
        self._accepted.pop(repository, None)
        challenge, home = reply.headers.get("WWW-Authenticate", ""), reply.address
        unhelpful: list[str] = []
        async for login in self._logins(repository, challenge, unhelpful):
            if authorization := await self._answer(challenge, repository, login, home):
                reply = await send(authorization)
                if reply.status not in (401, 403):
                    if len(self._accepted) >= _REMEMBERED:
                        self._accepted.clear()
                    self._accepted[repository] = authorization
                    return reply
        problem = (
            "refused the credentials"
            if repository.logins or len(unhelpful) < len(repository.helpers)
            else "needs credentials; name a pull secret, or see --registry-config"
        )
        raise Unauthorized("; ".join((f"{repository} {problem}", *unhelpful)))

    async def _logins(
        self, repository: Repository, challenge: str, unhelpful: list[str]
    ) -> AsyncIterator[Login]:
        """Yield each in turn, and at last none. Why a helper gave nothing is added to `unhelpful`."""
        for given in repository.logins:
            yield given
        realm = _parameters(challenge).get("realm", "") if challenge.lower().startswith("bearer") else ""
        is_at_home = not realm or realm.startswith(f"https://{repository.host}/")
        for helper in repository.helpers:
            try:
                if helper.is_of_a_cloud and (repository.insecure or not is_at_home):
                    raise LookupFailed(f"{helper} logs in only at the registry itself, over verified TLS")
                if (login := await self.clouds.login(helper, repository.host)) is None:
                    raise LookupFailed(f"{helper} has no login for it")
            except LookupFailed as error:
                unhelpful.append(str(error))
            else:
                yield login
        yield Login()

    async def _answer(self, challenge: str, repository: Repository, login: Login, home: str) -> str:
        scheme = challenge.partition(" ")[0].lower()
        if login.registry_token:
            return f"Bearer {login.registry_token}"
        if scheme != "bearer":
            return login.basic if scheme == "basic" and login.password else ""
        found = _parameters(challenge)
        # A mirror may know the repository by another name. The challenge can add no right but to pull.
        pulls = [scope for scope in found.get("scope", "").split() if scope.endswith(":pull")]
        scopes = tuple(dict.fromkeys([*pulls, f"repository:{repository.name}:{repository.rights}"]))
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
        content: bytes | None = None,
    ) -> Reply:
        """`home` is the registry's address. Without it, this is the request that finds it out."""
        origin = url.origin()
        for _ in range(_MAX_REDIRECTS + 1):
            at_origin = url.origin() == origin
            sent = headers | {"Authorization": secret} if secret and at_origin else headers
            reply = await self._send(repository, method, url, sent, limit, home, content)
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
        content: dict[str, str] | bytes | None = None,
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
        proxy, tls = proxy_for(url), not insecure and self._tls
        hop = Hop(None if trusted or proxy else home)
        if proxy and home and not trusted:
            await _check_proxied(repository, url, insecure, home)

        async def attempt() -> Reply:
            async with self._session.request(
                method, url, headers=headers, data=content, ssl=tls, allow_redirects=False, proxy=proxy
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > limit:
                        fault = BadContent if response.status == 200 else LookupFailed
                        raise fault(f"{repository} sent more than {limit} bytes")
                address = str(url.host) if proxy else hop.reached
                return Reply(response.status, response.headers, bytes(body), address)

        try:
            with taking(hop):
                return await with_retries(attempt)
        except aiohttp.ClientConnectorError:
            if not hop.refused or hop.reached:
                raise
            problem = f"{repository.host} points to {host}, a private address that is not its own"
            if home == _NO_HOME:
                problem = f"{host} is at a private address"
            raise LookupFailed(f"{problem}; allow it with --registry-helper-host") from None

    def allows_insecure(self, host: str) -> bool:
        return any(matches(pattern, host) for pattern in self._settings.insecure_registries)

    async def _scheme(self, repository: Repository) -> str:
        async def probe() -> CacheEntry[str]:
            url = URL(f"https://{repository.host}/v2/")
            try:
                with taking(Hop()):
                    async with self._session.head(url, ssl=False, timeout=_PROBE, proxy=proxy_for(url)):
                        return lasting(600, "https")
            except aiohttp.ClientSSLError:
                return lasting(600, "http")
            except (aiohttp.ClientError, TimeoutError):
                return lasting(10, "http")

        return (await self._schemes.get(repository.host, probe)).value if repository.insecure else "https"


@contextmanager
def _explaining_faults(repository: Repository) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientSSLError as error:
        raise NotSecure(
            f"cannot reach {repository.host}: {error.os_error}; give its CA with --registry-ca, "
            "or allow it with --insecure-registry"
        ) from None
    except aiohttp.ClientHttpProxyError as error:
        raise LookupFailed(f"the proxy answered with status {error.status} for {repository.host}") from None
    except aiohttp.ClientProxyConnectionError as error:
        raise LookupFailed(f"cannot reach the proxy for {repository.host}: {error.os_error}") from None
    except aiohttp.ClientResponseError:
        raise LookupFailed(f"{repository.host} sent a malformed reply") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # Other texts may quote a redirect's URL, which holds a signature.
        reason = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        raise LookupFailed(f"cannot reach {repository.host}: {reason}") from None


def _parameters(challenge: str) -> dict[str, str]:
    return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(challenge)}


async def _check_proxied(repository: Repository, url: URL, insecure: bool, home: str) -> None:
    """The proxy resolves the name again and may get a private address, which only a certificate would show."""
    host = url.raw_host or ""
    is_own = home != _NO_HOME and host == URL(f"//{repository.host}").raw_host
    if not is_own and (insecure or not await resolves_to_public(host)):
        raise LookupFailed(
            f"{repository.host} points to {url.host_port_subcomponent}, which is behind the proxy and may be "
            "private; allow it with --registry-helper-host"
        )
