"""A cluster, for a command that has no event loop of its own."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from typing import TypeVar

from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.dialects.traits import SERVER_ENFORCED
from ostiary.documents.document import Document
from ostiary.facts.allow_list import UrlParts
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.images import ImageFacts
from ostiary.facts.live import LiveFacts
from ostiary.images.settings import ImageSettings
from ostiary.kube.client import Client
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject
from ostiary.tools.installed.gateway import InstalledGateway
from ostiary.tools.offline.outside import Blocking

_Value = TypeVar("_Value")


class LiveCluster:
    """Its connections close with `cleanup`. `facts` are looked up as `lookups_as`, or else as the caller."""

    def __init__(
        self,
        cleanup: ExitStack,
        kubeconfig: str | None,
        context: str | None,
        registries: ImageSettings | None = None,
        allowed_http: Sequence[UrlParts] = (),
        lookups_as: str = "",
    ) -> None:
        self._runner = cleanup.enter_context(asyncio.Runner())
        connections = AsyncExitStack()
        cleanup.callback(lambda: self.wait(connections.aclose()))
        enter = connections.enter_async_context

        async def connect() -> tuple[Client, LiveFacts]:
            client = await enter(Client(kubeconfig, context))
            http = await enter(HttpCalls(tuple(allowed_http)))
            images = await enter(ImageFacts(registries or ImageSettings(), "default"))
            asker = await enter(Client(kubeconfig, context, impersonate=lookups_as)) if lookups_as else client
            live = await enter(LiveFacts(asker, http, images=images if registries else None))
            images.read_secrets_from(live)
            return client, live

        self.client, live = self.wait(connect())
        self.facts = Blocking(live, self._runner)
        # An owner is asked for by neighbours in a list, and then not again.
        self.owners = Blocking(live, self._runner, kept=8)
        self.served = self.wait(self.client.discovery.served())

    def wait(self, call: Awaitable[_Value]) -> _Value:
        async def awaited() -> _Value:
            return await call

        return self._runner.run(awaited())

    def objects(self, kind: ApiResource, namespace: str = "") -> Iterator[JsonObject]:
        """One page is in memory at a time."""
        pages = self.client.pages(kind, namespace)
        while page := self.wait(anext(pages, None)):
            yield from page[0]

    def policies(self, gateway: InstalledGateway) -> list[Document]:
        """The gateway's policies and exceptions, and those that the API server enforces itself."""
        watch = PolicyWatch(self.client, gateway.source.exception_namespaces, gateway.source.gatekeeper)
        self.wait(watch.read_once(gateway.settings.excluded_policies))
        kinds = (each.resource for each in self.served if each.preferred)
        native = [kind for kind in kinds if (kind.group, kind.kind) in SERVER_ENFORCED]
        return [*watch.documents(), *(Document(body) for kind in native for body in self.objects(kind))]
