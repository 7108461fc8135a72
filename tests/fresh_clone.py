"""The README's two commands, in a fresh clone with no `../shared`, on the oldest and the newest Python."""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.gateway import wait_for
from tests.support.needs import ROOT, oldest_and_newest_python, python_of

INSTALL_SECONDS = 900


def check_make_run(clone, environment):
    output = clone.parent / "run.log"
    with output.open("w") as log:
        command = ["make", "run", "ARGS=--port=0 --metrics-port=0"]
        server = subprocess.Popen(command, cwd=clone, env=environment, stdout=log, process_group=0)

    def curl_lines():
        assert server.poll() is None, output.read_text()
        lines = [line for line in output.read_text().splitlines(keepends=True) if line.startswith("  curl")]
        return len(lines) == 2 and lines[1].endswith("\n") and lines

    try:
        lines = wait_for(curl_lines, "the two curl lines", INSTALL_SECONDS)
        replies = [json.loads(subprocess.check_output(shlex.split(line))) for line in lines]
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    assert [reply["response"]["allowed"] for reply in replies] == [True, False]


def passes_on(version, without_tools, pytest_words):
    with tempfile.TemporaryDirectory(prefix="ostiary-clone-") as folder:
        clone = Path(folder, "ostiary")
        subprocess.run(["git", "clone", "-q", "-c", "advice.detachedHead=false", ROOT, clone], check=True)
        inherited = ("OSTIARY_SHARED", "OSTIARY_REQUIRE_ALL", "PYTHON", "VIRTUAL_ENV", "MAKE", "ARGS")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
        environment["PATH"] = f"{python_of(version).parent}{os.pathsep}{environment['PATH']}"
        if without_tools:
            environment["OSTIARY_TOOLS"] = f"{folder}/tools"
        check_make_run(clone, environment)
        found = subprocess.check_output([clone / ".venv/bin/python", "--version"], text=True).strip()
        assert found.startswith(f"Python {version}."), found
        print(f"{found}: `make run` allows one Pod and denies the other", flush=True)
        command = ["make", "test", f"ARGS={shlex.join(pytest_words)}"]
        return subprocess.run(command, cwd=clone, env=environment).returncode == 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other words go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--python", choices=oldest_and_newest_python(), help="only this one")
    parser.add_argument("--without-tools", action="store_true", help="as before `make tools` has run")
    arguments, pytest_words = parser.parse_known_args()
    versions = [arguments.python] if arguments.python else oldest_and_newest_python()
    results = {version: passes_on(version, arguments.without_tools, pytest_words) for version in versions}
    for version, passed in results.items():
        print(f"Python {version}: `make test` {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except pytest.skip.Exception as lack:
        sys.exit(lack.msg)
