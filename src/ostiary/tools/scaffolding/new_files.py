"""Writes files that must not exist yet."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ostiary.model.errors import InputError, Origin


def refuse_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(
                "exists already, so nothing was written; name another place with -o", Origin(str(path))
            )


def write_new(files: Mapping[Path, str]) -> None:
    """Write none of them if one exists."""
    refuse_existing(files)
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
