"""Fetches the policies and suites that a user names by URL, into a temporary folder."""

import os
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from ostiary.documents.files import MAX_FILE_BYTES
from ostiary.images.settings import OCI_URL, ImageSettings
from ostiary.model.errors import InputError, MissingInput, Origin

_TIMEOUT_SECONDS = 300


class Git(Struct, frozen=True):
    branch: str = ""
    username: str = ""
    password: str = ""


def is_url(source: str) -> bool:
    return source.startswith(("https://", "http://"))


def is_git_url(source: str) -> bool:
    path = source.partition("#")[0].partition("?")[0]
    return is_url(source) and not path.lower().endswith((".yaml", ".yml", ".json"))


def local_path(
    source: str, git: Git, cleanup: ExitStack, artifacts: ImageSettings | None = None, *, tests: bool = False
) -> Path:
    """Return a path as it is. A URL is of one YAML or JSON file, or else of a git repository.

    An `oci://` URL needs `artifacts`, and gives the artifact's policies or its `tests`.
    """
    if source.startswith(OCI_URL):
        if artifacts is None:
            raise InputError("only policies and exceptions can come from a registry", Origin(source))
        from ostiary.tools.inputs.artifacts import pulled_folder

        return pulled_folder(source, artifacts, cleanup, tests=tests)
    if not is_url(source):
        return Path(source)
    from tempfile import TemporaryDirectory

    folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="ostiary-")))
    try:
        parts = urlsplit(source)
    except ValueError as error:
        raise InputError(f"a URL cannot be read: {error}") from None
    host = f"{parts.scheme}://{parts.netloc}"
    shown = Origin(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
    if not is_git_url(source):
        return _download(source, folder / parts.path.rpartition("/")[2], shown)
    segments = parts.path.strip("/").split("/")
    length = next((index + 1 for index, name in enumerate(segments) if name.endswith(".git")), 2)
    inside, branch = segments[length:], git.branch
    if inside and not branch:
        branch, *inside = inside
    if len(segments) < length or ".." in inside:
        problem = "is not HOST/OWNER/REPOSITORY/BRANCH, or HOST/OWNER/REPOSITORY/FOLDER with --git-branch"
        raise InputError(problem, shown)
    _clone("/".join((host, *segments[:length])), branch, git, folder, shown)
    return folder.joinpath(*inside)


def _download(url: str, file: Path, shown: Origin) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply:
            file.write_bytes(reply.read(MAX_FILE_BYTES + 1))
    except (OSError, HTTPException) as error:
        raise MissingInput(f"cannot be fetched: {error}", shown) from None
    return file


def _clone(url: str, branch: str, git: Git, folder: Path, shown: Origin) -> None:
    import subprocess
    from base64 import b64encode

    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https"}
    if git.username or git.password:
        # Not among the arguments, which every user of the machine can read; and only for this URL.
        credentials = b64encode(f"{git.username}:{git.password}".encode()).decode()
        environment |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{url}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
        }
    # With links, a repository could point a policy's path at any file on this machine.
    command = ["git", "clone", "--quiet", "--depth=1", "--config=core.symlinks=false"]
    command += [f"--branch={branch}"] if branch else []
    try:
        done = subprocess.run(
            [*command, "--", url, str(folder)],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise InputError("needs git, which is not on the PATH; install it", shown) from None
    except subprocess.TimeoutExpired:
        raise MissingInput(f"was not cloned within {_TIMEOUT_SECONDS} seconds", shown) from None
    if done.returncode:
        raise MissingInput(f"cannot be cloned: {done.stderr.strip()}", shown)
