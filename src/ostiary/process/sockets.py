"""Opens a listening socket."""

import socket

from ostiary.model.errors import OstiaryError


def bind(host: str, port: int, flag: str) -> socket.socket:
    """`flag` is the one that sets the port, for the error."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise OstiaryError(
            f"cannot listen on {host}:{port}: {cause}; choose another {flag} or --host"
        ) from None
