"""Runs a server until a signal stops it.

The servers are imported late: gRPC must be configured before it is imported, and `--help` needs none of them.
"""

import sys
from pathlib import Path

from ostiary.model.errors import first_error
from ostiary.process.logs import start_logging
from ostiary.servers.settings import ControllerSettings, ServeSettings
from ostiary_proto.channel import configure_grpc


def run_gateway(settings: ServeSettings) -> None:
    start_logging(settings.gateway.log_level)
    configure_grpc()
    # Reading policies and writing metrics happen in threads, which must not hold up reviews for long.
    sys.setswitchinterval(0.001)
    import uvloop

    from ostiary.process.allocator import share_one_heap
    from ostiary.servers.gateway import serve

    share_one_heap()
    uvloop.run(serve(settings))


def run_workers(socket_folder: Path, count: int, log_level: str) -> None:
    start_logging(log_level)
    import asyncio

    from ostiary_gateway.pool.supervisor import supervise_until_signal

    asyncio.run(supervise_until_signal(socket_folder, count))


def run_controller(settings: ControllerSettings) -> None:
    start_logging(settings.log_level)
    configure_grpc()
    sys.setswitchinterval(0.001)  # The scan is planned in a thread, which must not hold up probes.
    import uvloop

    from ostiary.servers.controller import control

    try:
        uvloop.run(control(settings))
    except ExceptionGroup as group:
        raise first_error(group) from None
