"""A Locust runner: alone, the master of several, or one of its workers.

The first two read jobs on standard input, write batches on standard output, and end with their input.
"""

import argparse
import gc
import logging
import os
import resource
import subprocess
import sys
import traceback
from contextlib import suppress
from typing import Any

import gevent
import msgspec
from gevent.fileobject import FileObjectPosix
from gevent.lock import Semaphore
from gevent.queue import Queue
from locust import User
from locust.env import Environment
from locust.exception import RPCError
from locust.runners import MasterRunner, Runner

from ostiary_loadtest.generator.sender import Sender
from ostiary_loadtest.job import Job, encode, read_frame, write_frame

_JOIN_SECONDS = 120


def _environment(orders: Any) -> Environment:
    class ApiServer(User):
        """One to a process. A usual Locust user waits for each answer, which would hide a stall."""

        def offer(self) -> None:
            order = orders.get()
            job = msgspec.msgpack.decode(order["job"], type=Job)
            gc.freeze()
            try:
                sender = Sender(
                    job, lambda batch: self.environment.runner.send_message("batch", encode(batch))
                )
                sender.run(order["share"], order["shares"])
            except Exception:  # Locust would go on to the next task, and the command would wait for ever.
                traceback.print_exc(limit=-2)
                os._exit(1)

        tasks = [offer]  # noqa: RUF012

    return Environment(user_classes=[ApiServer])


def _lead(runner: Runner, processes: int, output: int) -> None:
    jobs, batches, writing = FileObjectPosix(0, "rb"), FileObjectPosix(output, "wb"), Semaphore()

    def pass_on(msg: Any, **_: object) -> None:
        with writing, suppress(BrokenPipeError):
            write_frame(batches, msg.data)

    runner.register_message("batch", pass_on)
    runner.start(processes, spawn_rate=processes)
    while job := read_frame(jobs):
        workers = list(runner.clients) if isinstance(runner, MasterRunner) else [None]
        for share, worker in enumerate(workers):
            runner.send_message("job", {"job": job, "share": share, "shares": len(workers)}, worker)


def _lead_workers(runner: MasterRunner, arguments: argparse.Namespace, output: int) -> None:
    host = "127.0.0.1" if arguments.host == "0.0.0.0" else arguments.host
    command = [
        sys.executable,
        "-P",
        "-m",
        "ostiary_loadtest.generator",
        "worker",
        host,
        str(runner.server.port),
    ]
    local = [subprocess.Popen(command, stdin=subprocess.DEVNULL) for _ in range(arguments.processes)]
    expected = arguments.processes + arguments.remote
    try:
        with gevent.Timeout(_JOIN_SECONDS, False):
            while runner.worker_count < expected:
                gevent.sleep(0.05)
        if runner.worker_count < expected:
            sys.exit(f"Only {runner.worker_count} of {expected} load processes joined in {_JOIN_SECONDS} s.")
        leader = gevent.spawn(_lead, runner, expected, output)
        while not leader.ready():
            if runner.worker_count < expected or any(process.poll() is not None for process in local):
                sys.exit("A load process was lost.")
            leader.join(0.5)
    finally:
        for worker in list(runner.clients):
            runner.send_message("quit", None, worker)
        gevent.sleep(0.2)
        for process in local:
            process.kill()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("role", choices=("lead", "worker"))
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--remote", type=int, default=0)
    arguments = parser.parse_args()
    output = os.dup(1)
    os.dup2(2, 1)  # Whatever a library prints must stay out of the batches.
    logging.basicConfig(level=logging.ERROR, format="%(message)s")
    with suppress(ValueError):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gevent.get_hub().SYSTEM_ERROR = (BaseException,)  # A fault in a callback must end the run.
    orders = Queue()
    environment = _environment(orders)
    if arguments.role == "worker":
        worker = environment.create_worker_runner(arguments.host, arguments.port)
        worker.register_message("job", lambda msg, **_: orders.put(msg.data))
        worker.greenlet.join()
    elif (arguments.processes, arguments.remote) == (1, 0):
        alone = environment.create_local_runner()
        alone.register_message("job", lambda msg, **_: orders.put(msg.data))
        _lead(alone, 1, output)
    else:
        _lead_workers(environment.create_master_runner(arguments.host, arguments.port), arguments, output)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except ConnectionError:
        sys.exit("No run is listening there; start one with --listen and --remote-processes.")
    except RPCError as error:
        sys.exit(f"{error}; check --listen or --join.")
