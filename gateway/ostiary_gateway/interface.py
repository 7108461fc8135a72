"""What the rest of Ostiary sees of a running gateway."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, TypeAlias

import msgspec
from msgspec import Struct

from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary
from ostiary.model.errors import InputError
from ostiary.model.lookups import FactSource, Question
from ostiary.model.result import PolicyRef, Result
from ostiary.model.values import Json, JsonObject
from ostiary_gateway.envelope import Header


class Checked(Struct, frozen=True):
    """What a worker made of a policy or an exception. An exception has no summary."""

    ref: PolicyRef
    digest: str
    summary: PolicySummary | None
    error: str = ""


class Finished(Struct, frozen=True):
    """An answered review. In shadow mode, `allowed` and `response` are what would have been sent."""

    path: str
    header: Header
    body: bytes  # the AdmissionReview as it arrived
    allowed: bool
    response: bytes  # the AdmissionReview that answers it
    evaluated: bool  # false when it was filtered, shed or timed out, or when no rule is about its kind
    bypassed: bool  # some rule about it did not run
    seconds: float
    queued_seconds: float
    evaluation_seconds: float
    trace_parent: str  # the W3C header, while tracing is on
    encoded_results: bytes
    lookups: dict[Question, Json]  # a failed one holds its LookupFailed
    late_seconds: float = 0.0  # since the answer, when audits ran after it

    def results(self) -> list[Result]:
        """Each rule's result, without its plans, for an observer that asked for them."""
        return msgspec.json.decode(self.encoded_results or b"[]", type=list[Result])


Observer: TypeAlias = Callable[[Finished], None]
Filter: TypeAlias = Callable[[Header], bool]
# From an AdmissionRequest to the fields of its AdmissionResponse, without the uid.
Handler: TypeAlias = Callable[[JsonObject], Awaitable[JsonObject]]


class Gateway(Protocol):
    """Until the first `load` returns, it is not ready and answers every review with a 503."""

    port: int

    @property
    def ready(self) -> bool: ...

    async def load(
        self, units: Iterable[Unit], *, strict: bool = False, controller_user: str = "", hold: float = 0.0
    ) -> list[Checked]:
        """Replace all policies and exceptions, and return once every new review is judged by them.

        A policy that does not compile follows its failurePolicy. With `strict` it raises InputError,
        and the last set keeps serving. Unchanged units are not compiled again.
        Writes by `controller_user` do not trigger rules that skip background requests.
        For up to `hold` seconds new reviews wait for the switch, so that one which follows a change at
        once is judged by it.
        """

    def load_failed(self, error: InputError) -> None:
        """Report policies that could not be loaded while an earlier set serves on."""

    async def check(self, unit: Unit) -> Checked:
        """Compile one unit without serving it."""

    def set_facts(self, source: FactSource) -> None:
        """Say who answers lookups."""

    def facts_changed(self) -> None:
        """Make workers forget the `watched` answers that they hold. Cheap enough to call on every event."""

    def set_certificate(self, chain: bytes, key: bytes) -> None:
        """Serve new connections with this PEM pair, or raise InputError and keep the last."""

    def set_filter(self, skip: Filter | None) -> None:
        """Allow, unevaluated, the requests for which `skip` is true. It is pickled for other fronts."""

    def trust(self, proofs: frozenset[str]) -> None:
        """From now on observers and added routes get only reviews whose path holds one of these, "" for none."""

    def hold_back(self, reason: str) -> None:
        """Report not ready for this reason, until it is empty. Reviews are still answered."""

    def add_route(self, path: str, handler: Handler) -> None:
        """Answer the AdmissionReviews that are posted to a path of the caller's own."""

    def observe(
        self, observer: Observer, *, results: bool = False, faults: bool = False, lookups: bool = False
    ) -> None:
        """Call `observer` with every answered review. It must not block.

        `faults` asks for the results other than plain passes and skips, which costs little. `results` asks
        for them all, and `lookups` for every answer, and each turns a fast path off. All observers get
        the most that any asked for.
        """
