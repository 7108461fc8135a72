"""Prints a new P-256 certificate for loopback and a given host, a zero byte, and its key."""

import sys

from ostiary.cluster.certificates.issuing import self_signed


def make_certificate(host: str) -> tuple[bytes, bytes]:
    return self_signed(
        "ostiary", dict.fromkeys(filter(None, ("localhost", "127.0.0.1", "::1", host))), days=365
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(b"\0".join(make_certificate(sys.argv[1])))
