"""Tells whoever wants to know, such as the recorder or the controller, of each finished review."""

from collections.abc import Callable
from typing import TypeAlias

import msgspec
from msgspec import Struct

from ostiary.model.lookups import Question
from ostiary.model.result import Result
from ostiary.model.values import Json
from ostiary.process import logs
from ostiary_gateway.envelope import RequestHeader


class FinishedReview(Struct, frozen=True):
    """An answered review. In shadow mode, `allowed` and `response` are what would have been sent."""

    path: str
    header: RequestHeader
    body: bytes  # the AdmissionReview as it arrived
    allowed: bool
    response: bytes  # the AdmissionReview that answers it
    evaluated: bool  # false when it was filtered, shed or timed out, or when no rule is about its kind
    bypassed: bool  # some rule about it did not run
    arrived: float  # in seconds since the epoch
    seconds: float  # until its answer
    queued_seconds: float
    evaluation_seconds: float
    trace_parent: str  # the W3C header, while tracing is on
    encoded_results: bytes
    lookups: dict[Question, Json]  # a failed one holds its LookupFailed
    is_partial: bool = False  # one of several calls for the write, with only its own share of the results

    def results(self) -> list[Result]:
        """The results other than plain passes and skips, if an observer asked for them."""
        return msgspec.json.decode(self.encoded_results or b"[]", type=list[Result])


Observer: TypeAlias = Callable[[FinishedReview], None]


class Observers:
    def __init__(self) -> None:
        self.listening: list[Observer] = []
        self.want_results = self.want_lookups = False
        self._fault_lines = logs.Throttle()

    def add(self, observer: Observer, *, results: bool = False, lookups: bool = False) -> None:
        self.listening.append(observer)
        self.want_results |= results
        self.want_lookups |= lookups

    def notify(self, finished: FinishedReview) -> None:
        for observer in self.listening:
            try:
                observer(finished)
            except Exception:
                if self._fault_lines.allows():
                    logs.error("observer failed")
