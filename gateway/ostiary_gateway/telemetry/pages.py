"""The gateway's pages on its metrics port."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from ostiary.process.probes import Page
from ostiary_gateway.settings import GatewaySettings
from ostiary_gateway.telemetry.monitor import MetricsReading
from ostiary_gateway.telemetry.slo import slowest_policies


def pages_of(read: Callable[[], Awaitable[MetricsReading]], settings: GatewaySettings) -> dict[str, Page]:
    async def metrics() -> bytes:
        # In a thread, so that reviews go on while thousands of series are written.
        return await asyncio.to_thread(_exposition, await read(), settings)

    async def slo() -> bytes:
        reading = await read()
        objectives = msgspec.to_builtins(reading.standings)
        objectives["latency"]["threshold_seconds"] = settings.objective.latency_seconds
        report = {"objectives": objectives, "slowest_policies": slowest_policies(reading.counts)}
        return msgspec.json.format(msgspec.json.encode(report)) + b"\n"

    return {"/metrics": metrics, "/slo": slo}


def _exposition(reading: MetricsReading, settings: GatewaySettings) -> bytes:
    from ostiary_gateway.telemetry.metrics import exposition

    return exposition(reading, settings)
