"""Docker's credential helpers: the programs that `credsStore` and `credHelpers` name."""

import subprocess

import msgspec
from msgspec import Struct

from ostiary.images.logins import DOCKER_HUB, Login
from ostiary.model.lookups import LookupFailed

_SECONDS = 30
_NOT_FOUND = b"credentials not found"
_IDENTITY_TOKEN_USER = "<token>"


class _HelperReply(Struct, rename="pascal"):
    username: str = ""
    secret: str = ""


def login(name: str, host: str) -> Login | None:
    """Its output is never quoted, since it may hold the password."""
    server = f"https://{host}/v1/" if host == DOCKER_HUB else host
    try:
        done = subprocess.run(
            [f"docker-credential-{name}", "get"], input=server.encode(), capture_output=True, timeout=_SECONDS
        )
    except FileNotFoundError:
        raise LookupFailed("it is not on the PATH") from None
    if done.returncode:
        if _NOT_FOUND in done.stdout + done.stderr:
            return None
        raise LookupFailed(f"it ended with status {done.returncode}")
    try:
        reply = msgspec.json.decode(done.stdout, type=_HelperReply)
    except ValueError:
        raise LookupFailed("it printed no login in JSON") from None
    if not reply.secret:
        return None
    if reply.username == _IDENTITY_TOKEN_USER:
        return Login(identity_token=reply.secret)
    return Login(reply.username, reply.secret)
