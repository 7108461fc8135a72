"""What the command and the generator's processes tell each other."""

import math
from enum import IntEnum
from typing import BinaryIO

import msgspec
from msgspec import Struct

from ostiary_loadtest.schedule import Load


class RequestOutcome(IntEnum):
    OK = 0
    WRONG = 1  # not the verdict or the mutation that the policies call for
    INVALID = 2  # not an answer that the API server would accept
    UNEVALUATED = 3  # shed, timed out or failed in the gateway, and answered by failurePolicy
    FAILED_OPEN = 4  # the same, and allowed although the policies deny it
    HTTP_STATUS = 5
    CONNECTION = 6
    TIMEOUT = 7
    UNSENT = 8  # too many in flight, or its deadline passed before the generator reached it
    POLICY_ERROR = 9  # the expected answer, but a rule gave an error instead of a verdict


class Case(Struct, frozen=True):
    """A review, cut in two where its UID goes, and the answer that it should get."""

    path: str
    head: bytes
    tail: bytes
    name: str
    allowed: bool | None = None  # None: any valid answer
    digest: bytes = b""  # of the object once patched; empty: any patch that applies
    error: str = ""  # the first that a rule gives


class Endpoint(Struct, frozen=True):
    host: str
    port: int
    ca: str = ""  # PEM; empty: the system's authorities
    server_name: str = ""
    insecure: bool = False
    client_cert: str = ""  # a file on the machine that sends
    client_key: str = ""
    timeout: float = 10  # seconds, after which an answer is late

    @property
    def patience(self) -> int:
        """When to hang up: as a webhook's timeoutSeconds, in whole seconds. A new handshake would delay others."""
        return math.ceil(self.timeout)


class Job(Struct, frozen=True):
    endpoint: Endpoint
    load: Load
    cases: list[Case]


class Batch(Struct, frozen=True):
    """The requests that one process finished in about a second."""

    clock: float  # where the process is in the schedule
    rows: bytes  # doubles, in the order of samples.COLUMNS
    examples: dict[int, str]  # the first fault of each outcome
    cpu_seconds: float  # since the warm-up
    last: bool = False


def write_frame(stream: BinaryIO, payload: bytes) -> None:
    stream.write(len(payload).to_bytes(4, "big") + payload)
    stream.flush()


def read_frame(stream: BinaryIO) -> bytes:
    """The next payload; empty once the other side has gone."""
    return stream.read(int.from_bytes(stream.read(4), "big"))


def encode(message: Job | Batch) -> bytes:
    return msgspec.msgpack.encode(message)
