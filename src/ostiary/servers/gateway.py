"""The life of `ostiary serve`: start, announce, follow changes, and drain on a signal."""

import argparse
import asyncio
import contextlib
import resource
from pathlib import Path

from ostiary.cli import serve_cluster
from ostiary.cli.flags.cluster import exception_namespaces, lookup_limits
from ostiary.cli.flags.images import image_settings
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.images import ImageFacts
from ostiary.model.errors import InputError, Origin, OstiaryError
from ostiary.process import logs
from ostiary.process.signals import on_ctrl_c, on_stop_signal
from ostiary.servers import recorder as serve_record
from ostiary.servers.demo import write_demo
from ostiary.servers.policy_files import PolicyFiles
from ostiary.starter import starter_folder
from ostiary_gateway.files.changes import changes, stamp
from ostiary_gateway.http import tls
from ostiary_gateway.memory import settle_memory
from ostiary_gateway.service import Service
from ostiary_gateway.settings import Settings


async def serve(settings: Settings, arguments: argparse.Namespace) -> None:
    logs.start_logging(settings.log_level)
    _allow_many_connections()
    stopping = on_stop_signal()
    files = (
        None
        if serve_cluster.wanted(arguments)
        else PolicyFiles(arguments.paths or [str(starter_folder())], exception_namespaces(arguments))
    )
    if files and not files.holds_policies:
        raise InputError(
            "holds no policy; name a YAML or JSON file that does", Origin(", ".join(arguments.paths))
        )
    tls_files = [path for path in (arguments.tls_cert, arguments.tls_key, arguments.client_ca) if path]
    tls_stamps = stamp(tls_files)
    certificate = arguments.tls_cert or str(settings.folder / "tls.crt")
    made = None if arguments.tls_cert else tls.Credentials(*tls.self_signed(settings.host))
    if made:
        Path(certificate).write_bytes(made.chain)
    gateway = Service(settings, _read_credentials(arguments, made))

    async def follow_tls_files() -> None:
        async for _ in changes(tls_files, tls_stamps):
            try:
                gateway.set_credentials(_read_credentials(arguments, gateway.credentials))
                logs.info("certificate reloaded")
            except (InputError, OSError) as error:
                logs.warning("certificate not reloaded; the last one keeps serving", error=str(error))

    async def follow_policies() -> None:
        if files is None:
            await serve_cluster.run(gateway, arguments)
        else:
            async with (
                HttpCalls(arguments.allow_http, lookup_limits(arguments)) as http,
                ImageFacts(image_settings(arguments), arguments.namespace, gateway.facts_changed) as images,
            ):
                await files.serve(gateway, http, images)

    async def announce() -> None:
        while not gateway.whole:
            await asyncio.sleep(0.02)
        settle_memory()
        served = certificate if files or arguments.tls_cert else f"the Secret {arguments.name}-tls"
        logs.info("serving", port=gateway.port, metrics_port=gateway.metrics_port, certificate=served)
        if files and not arguments.paths:
            print(write_demo(settings.folder, _url(settings.host, gateway.port), certificate), flush=True)

    with contextlib.ExitStack() as stack:
        if settings.otlp_endpoint:
            _trace(gateway, settings, stack)
        if arguments.record:
            serve_record.start(gateway, arguments, stack)
        async with gateway.running() as group:
            logs.info("listening", port=gateway.port, metrics_port=gateway.metrics_port)
            jobs = [follow_policies(), announce(), *([follow_tls_files()] if tls_files else [])]
            tasks = [group.create_task(job) for job in jobs]
            await stopping.wait()
            hurried = on_ctrl_c()
            logs.info("draining")
            endings = [group.create_task(gateway.drain()), group.create_task(hurried.wait())]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            for task in (*tasks, *endings):
                task.cancel()
            await asyncio.wait(tasks)


def _read_credentials(arguments: argparse.Namespace, current: tls.Credentials | None) -> tls.Credentials:
    client_ca = Path(arguments.client_ca).read_bytes() if arguments.client_ca else None
    if current and not arguments.tls_cert:
        return tls.Credentials(current.chain, current.key, client_ca)
    return tls.Credentials(
        Path(arguments.tls_cert).read_bytes(), Path(arguments.tls_key).read_bytes(), client_ca
    )


def _trace(gateway: Service, settings: Settings, stack: contextlib.ExitStack) -> None:
    try:
        from ostiary_gateway.telemetry.tracing import Tracer
    except ModuleNotFoundError:
        raise OstiaryError("--otlp-endpoint needs OpenTelemetry; install `ostiary[traces]`") from None
    gateway.observe(
        stack.enter_context(contextlib.closing(Tracer(settings.otlp_endpoint, settings.trace_share)))
    )


def _allow_many_connections() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _url(host: str, port: int) -> str:
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else host
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
