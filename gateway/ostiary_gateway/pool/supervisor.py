"""Keeps the worker processes running: replaces one that dies, and kills one that is stuck."""

import asyncio
import contextlib
import sys
import time
from pathlib import Path

from ostiary.process import logs
from ostiary.process.signals import on_ctrl_c, on_stop_signal
from ostiary_proto.worker_status import WorkerStatus

_STUCK_SECONDS = 3.0
_START_SECONDS = 60.0
_LOOK_SECONDS = 0.25
_STEADY_SECONDS = 5.0  # A worker that lived this long is replaced at once.
_MAX_PAUSE_SECONDS = 2.0
_MAX_DRAIN_SECONDS = 60.0


async def supervise(folder: Path, workers: int) -> None:
    """Run until cancelled, and then end the workers."""
    async with asyncio.TaskGroup() as group:
        for index in range(workers):
            group.create_task(_keep_running(folder, index))


async def supervise_until_signal(folder: Path, workers: int) -> None:
    """A Pod's containers get SIGTERM together, so the workers stay until the front has drained."""
    signalled = on_stop_signal()
    statuses = [WorkerStatus(folder, index) for index in range(workers)]
    async with asyncio.TaskGroup() as group:
        pool = group.create_task(supervise(folder, workers))
        await signalled.wait()
        hurried = on_ctrl_c()
        logs.info("draining")
        give_up = time.monotonic() + _MAX_DRAIN_SECONDS
        while (
            any(status.fronts for status in statuses) and time.monotonic() < give_up and not hurried.is_set()
        ):
            await asyncio.sleep(_LOOK_SECONDS)
        pool.cancel()


async def _keep_running(folder: Path, index: int) -> None:
    status = WorkerStatus(folder, index)
    pause = 0.0
    while True:
        started = time.monotonic()
        # By exec, since a fork of a gRPC process hangs. The worker exits when its input closes,
        # and its own process group keeps a terminal's Ctrl-C from cutting a drain short.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ostiary_workers", str(folder), str(index)),
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        logs.info("worker started", worker=index, pid=process.pid)
        try:
            await _watch(process, status, index, started)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        logs.warning("worker ended", worker=index, pid=process.pid, code=process.returncode)
        steady = time.monotonic() - started > _STEADY_SECONDS
        pause = 0.0 if steady else min(max(pause * 2, 0.05), _MAX_PAUSE_SECONDS)
        await asyncio.sleep(pause)


async def _watch(
    process: asyncio.subprocess.Process, status: WorkerStatus, index: int, started: float
) -> None:
    """Return when the process has ended or is stuck."""
    ended = asyncio.ensure_future(process.wait())
    # Looks are counted, not seconds: when the whole machine pauses, the worker is not to blame.
    silent_looks = 0
    try:
        while not (await asyncio.wait([ended], timeout=_LOOK_SECONDS))[0]:
            silence = status.silence
            starting = silence is None or silence > time.monotonic() - started
            silent_looks = silent_looks + 1 if silence is None or silence > _LOOK_SECONDS else 0
            if silent_looks * _LOOK_SECONDS > (_START_SECONDS if starting else _STUCK_SECONDS):
                logs.warning(
                    "worker stuck", worker=index, pid=process.pid, policy=status.policy(status.review)
                )
                return
    finally:
        ended.cancel()
