"""The flags that `serve` and `worker` share."""

import os
from pathlib import Path

from ostiary.cli.flags.parser import AddFlag
from ostiary.cli.flags.values import processes
from ostiary.model.errors import UsageError
from ostiary.process.logs import LEVELS

_MAX_FOLDER_BYTES = 85  # A socket's whole path has about 100.


def add_worker_flags(add: AddFlag, folder_help: str) -> None:
    add("--workers", type=processes, default=2, metavar="N", help="processes that evaluate")
    add("--socket-dir", metavar="FOLDER", help=folder_help)
    add("--log-level", choices=LEVELS, default="info")


def socket_folder(path: str | Path) -> Path:
    folder = Path(path).absolute()
    if len(os.fsencode(folder)) > _MAX_FOLDER_BYTES:
        raise UsageError(f"{folder} is too long a path for sockets; give a shorter --socket-dir or TMPDIR")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
