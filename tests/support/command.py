"""Runs `ostiary` commands in this process, on files that a test writes."""

import contextlib
import io
from typing import NamedTuple

from ostiary.cli.main import main
from ostiary.documents.yaml_writer import dump_yaml


class Done(NamedTuple):
    code: int
    out: str
    err: str


def ostiary(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    return Done(code, out.getvalue(), err.getvalue())


def write(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\n".join(map(dump_yaml, documents)))
    return path
