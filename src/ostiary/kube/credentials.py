"""Keeps the token and the TLS settings current while files rotate and plugins' credentials expire."""

import asyncio
import os
import ssl
import tempfile
import time
from collections.abc import Callable
from datetime import datetime

import msgspec
import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.kube.config import Config, ExecPlugin
from ostiary.model.errors import OstiaryError

_REREAD_SECONDS = 60
_PLUGIN_SECONDS = 60


class ClientIdentity(Struct, frozen=True):
    config: Config
    headers: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext


class _Granted(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(Struct):
    status: _Granted


class Credentials:
    """Calls `load` again every minute, when a plugin's credential ends, and after a refusal."""

    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._identity: ClientIdentity | None = None
        self._good_until = 0.0
        self._lock = asyncio.Lock()

    async def current(self) -> ClientIdentity:
        if self._identity is not None and time.time() < self._good_until:
            return self._identity
        async with self._lock:
            if self._identity is None or time.time() >= self._good_until:
                self._identity = await self._renew()
            return self._identity

    def refused(self, identity: ClientIdentity) -> None:
        if identity is self._identity:
            self._good_until = 0

    async def _renew(self) -> ClientIdentity:
        config, good_until = self._reload(), time.time() + _REREAD_SECONDS
        if config.plugin is not None:
            granted = await _run_plugin(config.plugin)
            config = replace(
                config,
                token=granted.token or "",
                certificate=(granted.client_certificate_data or "").encode() or config.certificate,
                key=(granted.client_key_data or "").encode() or config.key,
            )
            expiry = granted.expiration_timestamp
            good_until = expiry.timestamp() - 10 if expiry else float("inf")
        last = self._identity
        # Connections are pooled by context, so one that would be the same is kept.
        tls = last.tls if last and _tls_parts(last.config) == _tls_parts(config) else _tls_context(config)
        bearer = (("Authorization", f"Bearer {config.token}"),) if config.token else ()
        self._good_until = good_until
        return ClientIdentity(config, bearer + config.impersonate, tls)

    def _reload(self) -> Config:
        """A file that is being rewritten leaves the last credentials in use."""
        try:
            return self._load()
        except (OstiaryError, OSError):
            if self._identity is None:
                raise
            return self._identity.config


def _tls_parts(config: Config) -> tuple[bytes, bytes, bytes, bool]:
    return config.ca, config.certificate, config.key, config.insecure


def _tls_context(config: Config) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if config.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif config.ca:
            context.load_verify_locations(cadata=config.ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if config.certificate:
            with tempfile.NamedTemporaryFile() as file:
                file.write(config.certificate + b"\n" + config.key)
                file.flush()
                context.load_cert_chain(file.name, password="")
    except (ssl.SSLError, ValueError) as error:
        raise OstiaryError(f"the kubeconfig's certificates or key cannot be used: {error}") from None
    return context


async def _run_plugin(plugin: ExecPlugin) -> _Granted:
    spec = {"interactive": False} | ({"cluster": plugin.cluster} if plugin.cluster else {})
    request = orjson.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    name = f"the kubeconfig's credential plugin {plugin.command[0]}"
    try:
        process = await asyncio.create_subprocess_exec(
            *plugin.command,
            env={**os.environ, **plugin.environment, "KUBERNETES_EXEC_INFO": request.decode()},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise OstiaryError(f"cannot run {name}: {error.strerror}\n{plugin.install_hint}".strip()) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _PLUGIN_SECONDS)
    except TimeoutError:
        raise OstiaryError(f"{name} gave no answer in {_PLUGIN_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise OstiaryError(f"{name} exited with {process.returncode}")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except ValueError:
        raise OstiaryError(f"{name} did not print an ExecCredential") from None
