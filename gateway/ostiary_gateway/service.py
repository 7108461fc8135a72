"""The gateway as a whole: the first front, and all that only it does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from time import monotonic_ns, time

from msgspec.structs import replace

from ostiary.dialects.units import Unit
from ostiary.model.errors import InputError, OstiaryError
from ostiary.model.lookups import FactSource, Question
from ostiary.model.values import Json
from ostiary.process import logs
from ostiary_gateway.dispatch.routing import Table
from ostiary_gateway.extra_fronts import Arrangement, ExtraFronts
from ostiary_gateway.front import Front, bind
from ostiary_gateway.http import tls
from ostiary_gateway.http.probes import serve_probes
from ostiary_gateway.interface import Checked, Filter, Handler, Observer
from ostiary_gateway.pool.loader import Loader
from ostiary_gateway.pool.supervisor import supervise
from ostiary_gateway.settings import Settings
from ostiary_gateway.telemetry.monitor import Monitor
from ostiary_proto import worker_pb2 as wire


class Service:
    """The Gateway of `interface`, which documents its methods."""

    def __init__(self, settings: Settings, credentials: tls.Credentials) -> None:
        self._settings = settings
        self._front = Front(
            settings,
            0,
            credentials,
            spread=lambda policies: self._loader.spread(policies),
            connection_changed=lambda link: self._loader.connection_changed(link),
        )
        self._dispatcher = self._front.dispatcher
        self._loader: Loader = Loader(settings, self._dispatcher.links, self._switch)
        self._routes: dict[str, Handler] = {}
        self._held_back = ""
        self._extra = ExtraFronts(
            settings,
            {
                "fetch": self._fetch,
                "observe": self._dispatcher.closer.notify,
                "route": lambda path, request: self._routes[path](request),
                "spread": self._loader.spread,
            },
        )
        self._monitor = Monitor(settings, self._dispatcher, self._extra, self._loader)
        self._note_expiry()
        self._warned: set[str] = set()
        self._socket = bind(settings.host, settings.port, "--port")
        self.port: int = self._socket.getsockname()[1]
        if settings.fronts > 1:  # Bound alone first, or another gateway's port would be joined in silence.
            self._socket.close()
            self._socket = bind(settings.host, self.port, "--port", shared=True)
        self._probe_socket = bind(settings.host, settings.metrics_port, "--metrics-port")
        self.metrics_port: int = self._probe_socket.getsockname()[1]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.TaskGroup]:
        """Serve for the length of the block. A failure in any of the group's tasks ends it."""
        settings = self._settings
        try:
            async with asyncio.TaskGroup() as group:
                jobs = [
                    self._front.run(),
                    self._loader.run(),
                    self._monitor.run(),
                    self._extra.run(self.port, self._arrangement),
                    serve_probes(self._probe_socket, settings, self._monitor, self._unready),
                    supervise(settings.socket_folder, settings.workers if settings.own_workers else 0),
                ]
                tasks = [group.create_task(job) for job in jobs]
                await self._front.listen(self._socket)
                yield group
                for task in tasks:
                    task.cancel()
        except* OstiaryError as errors:
            raise _first(errors) from None

    async def drain(self) -> None:
        await asyncio.gather(self._front.webhook.drain(), self._extra.drain())

    @property
    def ready(self) -> bool:
        return not self._unready()

    @property
    def credentials(self) -> tls.Credentials:
        return self._front.credentials

    @property
    def whole(self) -> bool:
        """Whether it answers on all of its fronts, even if it is held back."""
        return self._unready() == self._held_back and self._extra.listening == self._settings.fronts - 1

    async def load(
        self,
        units: Iterable[Unit],
        *,
        strict: bool = False,
        controller_user: str = "",
        hold: float = 0.0,
        facts: FactSource | None = None,
    ) -> list[Checked]:
        """`facts` take over together with the policies."""
        if hold:
            self._front.webhook.hold(hold)
            self._extra.tell("hold", hold)
        checked = await self._loader.load(
            units, strict, controller_user, lambda: self.set_facts(facts) if facts else None
        )
        self._monitor.loaded(checked)
        logs.info("policies loaded", policies=sum(each.summary is not None for each in checked))
        warnings = {
            f"{each.ref}: {text}" for each in checked if each.summary for text in each.summary.warnings
        }
        warnings |= {each.error for each in checked if each.error}
        for warning in sorted(warnings - self._warned):
            logs.warning("policy warning", warning=warning)
        self._warned = warnings
        return checked

    def load_failed(self, error: InputError) -> None:
        self._monitor.load_failed()
        logs.warning("policies not reloaded; the last good set keeps serving", error=str(error))

    async def check(self, unit: Unit) -> Checked:
        return await self._loader.check(unit)

    def set_facts(self, source: FactSource) -> None:
        self._dispatcher.lookups.source = source
        self.facts_changed()

    def facts_changed(self) -> None:
        self._dispatcher.lookups.epoch = epoch = monotonic_ns()
        self._extra.tell("facts_changed", epoch)

    def set_certificate(self, chain: bytes, key: bytes) -> None:
        self.set_credentials(replace(self._front.credentials, chain=chain, key=key))

    def set_credentials(self, credentials: tls.Credentials) -> None:
        self._front.set_credentials(credentials)
        self._note_expiry()
        self._rearrange()

    def set_filter(self, skip: Filter | None) -> None:
        self._dispatcher.skip = skip
        self._rearrange()

    def trust(self, proofs: frozenset[str]) -> None:
        self._front.webhook.trust(proofs)
        self._rearrange()

    def hold_back(self, reason: str) -> None:
        self._held_back = reason

    def add_route(self, path: str, handler: Handler) -> None:
        self._routes[path] = handler
        self._front.webhook.set_routes(self._routes)
        self._rearrange()

    def observe(
        self, observer: Observer, *, results: bool = False, faults: bool = False, lookups: bool = False
    ) -> None:
        self._dispatcher.closer.observers.append(observer)
        wanted = wire.ALL_RESULTS if results else wire.FAULTS if faults else wire.NO_RESULTS
        self._dispatcher.want_results = max(self._dispatcher.want_results, wanted)
        self._dispatcher.want_lookups |= lookups
        self._rearrange()

    def _note_expiry(self) -> None:
        self._monitor.facts["expiry",] = ends = tls.expiry(self.credentials.chain, self._settings.folder)
        if ends < time():
            logs.warning("the certificate has expired, so the API server will refuse it; renew it")

    def _unready(self) -> str:
        if self._front.webhook.draining:
            return "draining"
        if self._dispatcher.router is None:
            return "the policies are not loaded yet"
        return self._held_back if self._loader.covered else "some policies have no worker"

    def _arrangement(self) -> Arrangement:
        dispatcher = self._dispatcher
        return Arrangement(
            self._front.credentials,
            dispatcher.skip,
            tuple(self._routes),
            bool(dispatcher.closer.observers),
            dispatcher.want_results,
            dispatcher.want_lookups,
            self._front.webhook.proofs,
        )

    def _rearrange(self) -> None:
        self._extra.tell("arrange", self._arrangement())

    async def _switch(self, table: Table) -> None:
        self._front.switch(table)
        await self._extra.switch(table)

    async def _fetch(self, question: Question) -> Json:
        return await self._dispatcher.lookups.source.fetch(question)


def _first(errors: BaseException) -> BaseException:
    return _first(errors.exceptions[0]) if isinstance(errors, BaseExceptionGroup) else errors
