"""`ostiary worker`: the worker pool as a container of its own, beside `serve --socket-dir`."""

import argparse
import os
from pathlib import Path

from ostiary.cli.flags.values import UsageError
from ostiary.process.logs import LEVELS, start_logging

_EXAMPLES = """examples:
  ostiary worker --socket-dir /run/ostiary --workers 4
  ostiary serve  --socket-dir /run/ostiary --workers 4 policies/"""
_MAX_FOLDER_BYTES = 85  # A socket's whole path has about 100.
_MAX_COUNT = 1_000_000
_MAX_PROCESSES = 256  # A review's id has one byte for its front.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_worker_flags(parser, "the folder that is shared with `ostiary serve`")


def add_worker_flags(parser: argparse._ActionsContainer, folder_help: str) -> None:
    parser.add_argument(
        "--workers", type=processes, default=2, metavar="N", help="processes that evaluate (default: 2)"
    )
    parser.add_argument("--socket-dir", metavar="FOLDER", help=folder_help)
    parser.add_argument("--log-level", choices=LEVELS, default="info", help="(default: info)")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.socket_dir:
        raise UsageError("give --socket-dir, the same folder as for `ostiary serve`")

    import asyncio

    from ostiary_gateway.pool.supervisor import supervise_until_signal

    start_logging(arguments.log_level)
    asyncio.run(supervise_until_signal(socket_folder(arguments.socket_dir), arguments.workers))
    return 0


def socket_folder(path: str | Path) -> Path:
    folder = Path(path).absolute()
    if len(os.fsencode(folder)) > _MAX_FOLDER_BYTES:
        raise UsageError(f"{folder} is too long a path for sockets; give a shorter --socket-dir or TMPDIR")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def count(text: str, most: int = _MAX_COUNT) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= most:
        raise argparse.ArgumentTypeError(f'"{text}" is not a count; give a whole number from 1 to {most}')
    return int(text)


def processes(text: str) -> int:
    return count(text, _MAX_PROCESSES)
