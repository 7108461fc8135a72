"""Gives the dashboard what the leader knows, or on a standby what the cluster's reports say."""

import asyncio
from collections.abc import Sequence

from yarl import URL

from ostiary.controllers.manager.policies import CompiledDocument
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.scan.reporter import Reporter
from ostiary.dialects.reports import source_of
from ostiary.dialects.units import EXCEPTION_KIND
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.summary import summarize
from ostiary.model.kinds import resource_of
from ostiary.model.result import Action, PolicyRef
from ostiary.model.values import JsonObject, dig
from ostiary.reporting.dashboard.gateways import read_gateways
from ostiary.reporting.dashboard.views import ExceptionRow, PolicyRow, State
from ostiary.reporting.documents import read_reports
from ostiary.reporting.entries import category_of, severity_of
from ostiary.reporting.store import Store

_PODS = resource_of("v1", "Pod")
_STANDBY_SECONDS = 30
_ACTIONS = {Action.DENY: "Enforce", Action.WARN: "Warn", Action.AUDIT: "Audit"}
_EFFECTS = {
    "Mutate": "Mutate",
    "MutateExisting": "Mutate existing",
    "Generate": "Generate",
    "Delete": "Clean up",
}


class DashboardSource:
    def __init__(self, runtime: Runtime, reporter: Reporter, gateway_urls: Sequence[str]) -> None:
        self._runtime, self._reporter, self._gateway_urls = runtime, reporter, gateway_urls
        self._read: Store | None = None
        self._reading = asyncio.Lock()

    async def state(self) -> State:
        reporter = self._reporter
        loaded = reporter.loaded()
        policies = [
            policy_row(each.compiled) for each in loaded.values() if isinstance(each.compiled, Policy)
        ]
        exceptions = [
            _exception_row(ref, each, reporter.last_uses.get(ref))
            for ref, each in loaded.items()
            if ref.kind == EXCEPTION_KIND
        ]
        scanner, store = reporter.scanner, reporter.metrics.store
        if scanner is None or store is None:
            return State(
                await self._stored(), policies, exceptions, "standby" if reporter.settings.api else "off"
            )
        activity = "scanning" if scanner.is_busy else "idle"
        unreadable = sorted(resource.kind for resource in scanner.unreadable)
        return State(store, policies, exceptions, activity, scanner.finished_at, unreadable)

    async def gateways(self) -> JsonObject:
        return await read_gateways(self._gateway_urls or await self._pod_urls())

    async def _stored(self) -> Store:
        async with self._reading:
            if self._read is None:
                api = self._reporter.settings.api
                self._read = await read_reports(self._runtime.client, api) if api else Store()
                asyncio.get_running_loop().call_later(_STANDBY_SECONDS, setattr, self, "_read", None)
            return self._read

    async def _pod_urls(self) -> list[str]:
        runtime = self._runtime
        labels = f"app.kubernetes.io/instance={runtime.name},app.kubernetes.io/component=gateway"
        return [
            str(URL.build(scheme="http", host=address, port=port["containerPort"], path="/metrics"))
            for pod in await runtime.client.list(_PODS, runtime.namespace, labels=labels)
            if (address := dig(pod, "status", "podIP"))
            for container in pod["spec"]["containers"]
            for port in container.get("ports") or ()
            if port.get("name") == "metrics"
        ]


def policy_row(policy: Policy) -> PolicyRow:
    modes: list[str] = []
    for rule in summarize(policy).rules:
        if rule.effect in _EFFECTS:
            modes.append(_EFFECTS[rule.effect])
        elif policy.triggers.admission:
            modes += [mode for action, mode in _ACTIONS.items() if action in rule.actions]
        else:
            modes.append("Scan only")
    ref = policy.ref
    facts = severity_of(policy), category_of(policy), policy.load_error
    return PolicyRow(ref.kind, ref.key, source_of(ref), tuple(dict.fromkeys(modes)), *facts)


def _exception_row(ref: PolicyRef, loaded: CompiledDocument, last_use: float | None) -> ExceptionRow:
    exception = loaded.compiled
    if not isinstance(exception, PolicyException):
        return ExceptionRow(ref.key, (), problem="It does not compile, so it exempts nothing.")
    return ExceptionRow(
        ref.key, tuple(each.policy for each in exception.exempted), exception.expires, last_use
    )
