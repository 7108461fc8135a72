"""`ostiary worker`: the worker pool as a container of its own, beside `serve --socket-dir`."""

import argparse

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.workers import add_worker_flags, socket_folder
from ostiary.model.errors import UsageError
from ostiary.servers.launch import run_workers

EXAMPLES = """examples:
  ostiary worker --socket-dir /run/ostiary --workers 4
  ostiary serve  --socket-dir /run/ostiary --workers 4 policies/"""


def configure(parser: FlagParser) -> None:
    add_worker_flags(parser.add, "the folder that is shared with `ostiary serve`")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.socket_dir:
        raise UsageError("give --socket-dir, the same folder as for `ostiary serve`")
    run_workers(socket_folder(arguments.socket_dir), arguments.workers, arguments.log_level)
    return 0
