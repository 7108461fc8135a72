"""Starts the load generator, hands it jobs and reads back what it measured."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, Self, cast

import msgspec

from ostiary.model.errors import OstiaryError
from ostiary_loadtest.job import Batch, Job, encode, read_frame, write_frame

_COMMAND = (sys.executable, "-P", "-m", "ostiary_loadtest.generator")


class LoadGenerator:
    """With more than one process, local or remote, Locust's master listens on `address` for them."""

    def __init__(self, processes: int = 1, remote: int = 0, address: tuple[str, int] | None = None) -> None:
        host, port = address or ("127.0.0.1", 0)
        self.processes = processes + remote
        self._process = subprocess.Popen(
            [*_COMMAND, "lead", host, str(port), f"--processes={processes}", f"--remote={remote}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(),
            start_new_session=True,  # Ctrl-C is for the command, which then closes the pipe.
        )
        self._jobs, self._batches = cast(BinaryIO, self._process.stdin), cast(BinaryIO, self._process.stdout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._jobs.close()
        self._batches.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def run(self, job: Job) -> Iterator[Batch]:
        with suppress(BrokenPipeError):
            write_frame(self._jobs, encode(job))
        running = self.processes
        while running:
            frame = read_frame(self._batches)
            if not frame:
                raise OstiaryError("the load generator stopped before the end of the run")
            batch = msgspec.msgpack.decode(frame, type=Batch)
            running -= batch.last
            yield batch


def join(host: str, port: int) -> int:
    """Be a load process of the run that listens there, until it ends."""
    return subprocess.run([*_COMMAND, "worker", host, str(port)], env=_environment(), check=False).returncode


def _environment() -> dict[str, str]:
    # epoll's timers are rounded up to a millisecond, which would be added to every latency.
    return {"GEVENT_BACKEND": "select"} | dict(os.environ)
