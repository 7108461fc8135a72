"""The life of `ostiary controller`: follow the policies, stand for election, and lead."""

import argparse
import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from ostiary.cli.cluster_flags import exception_namespaces, lookup_limits
from ostiary.cli.controller_reports import read_report_files, reporting
from ostiary.cli.image_flags import image_settings
from ostiary.controllers.cleanup.schedule import run_schedules
from ostiary.controllers.cleanup.ttl import run_ttl
from ostiary.controllers.compiled_policies import CompiledPolicies
from ostiary.controllers.handover.rendezvous import ADDRESS, Keys, lease_name, publish_keys
from ostiary.controllers.metrics import Metrics
from ostiary.controllers.monitor import monitoring
from ostiary.controllers.policy_watch import PolicyWatch
from ostiary.controllers.runtime import LeaderTask, Runtime
from ostiary.controllers.settings import SettingsWatch
from ostiary.controllers.triggers.leader import run_triggers
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.images import ImageFacts
from ostiary.facts.live import LiveFacts
from ostiary.kube.client import Client
from ostiary.kube.lease import Election, new_identity
from ostiary.kube.watch import Backoff
from ostiary.model.errors import OstiaryError
from ostiary_gateway.logs import start_logging
from ostiary_proto.handover_link import listening

log = logging.getLogger(__name__)


async def run_controller(arguments: argparse.Namespace) -> None:
    report_files = read_report_files(arguments)
    start_logging(arguments.log_level)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    leader_tasks: list[LeaderTask] = [run_triggers, run_schedules, run_ttl]
    async with (
        _open_runtime(arguments) as runtime,
        monitoring(arguments.host, arguments.metrics_port, runtime.metrics, runtime.policies.ready.is_set),
        reporting(runtime, arguments, report_files) as run_reports,
        asyncio.TaskGroup() as group,
    ):
        jobs = (
            runtime.policies.watch.run(),
            runtime.policies.run(),
            runtime.settings.run(),
            _stand(runtime, arguments, [run_reports, *leader_tasks]),
        )
        tasks = [group.create_task(job) for job in jobs]
        await stopping.wait()
        for task in tasks:
            task.cancel()


@asynccontextmanager
async def _open_runtime(arguments: argparse.Namespace) -> AsyncIterator[Runtime]:
    limits, agent = lookup_limits(arguments), "ostiary-controller"
    async with (
        Client(arguments.kubeconfig, user_agent=agent) as client,
        Client(arguments.kubeconfig, user_agent=agent, impersonate=arguments.cleanup_user) as deleter,
        HttpCalls(arguments.allow_http, limits) as http,
        ImageFacts(image_settings(arguments), arguments.namespace) as images,
        LiveFacts(client, http, images=images, limits=limits) as facts,
    ):
        images.read_secrets_from(facts)
        yield Runtime(
            client,
            deleter,
            facts,
            CompiledPolicies(PolicyWatch(client, exception_namespaces(arguments), arguments.gatekeeper)),
            SettingsWatch(client, arguments.namespace, arguments.name),
            arguments.namespace,
            arguments.name,
            arguments.resync_interval,
            Metrics(),
        )


async def _stand(runtime: Runtime, arguments: argparse.Namespace, tasks: Sequence[LeaderTask]) -> None:
    await runtime.policies.ready.wait()
    await runtime.settings.synced.wait()
    election = Election(
        runtime.client,
        runtime.namespace,
        lease_name(runtime.name),
        new_identity(),
        seconds=round(arguments.lease_duration),
        annotations={ADDRESS: _address(arguments.advertise or arguments.host, arguments.port)},
    )
    runtime.metrics.leading.set_function(lambda: election.leading)
    await election.run(partial(_lead, runtime, _address(arguments.host, arguments.port), tasks))


async def _lead(runtime: Runtime, address: str, tasks: Sequence[LeaderTask]) -> None:
    async with asyncio.TaskGroup() as group:
        for task in tasks:
            group.create_task(task(runtime))
        async with listening(address, await _new_keys(runtime), runtime.reviews.tell):
            await asyncio.Event().wait()


async def _new_keys(runtime: Runtime) -> Keys:
    backoff = Backoff(0.2, 30)
    while True:
        try:
            return await publish_keys(runtime.client, runtime.namespace, runtime.name)
        except OstiaryError as error:
            log.warning("gateways cannot hand requests over yet: %s", error)
        await backoff.pause()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host or '0.0.0.0'}:{port}"
