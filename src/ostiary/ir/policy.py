"""A compiled policy, its rules, and the exceptions to them."""

from msgspec import Struct

from ostiary.ir.bindings import Binding, Condition
from ostiary.ir.checks import Check
from ostiary.ir.effects import Effect
from ostiary.ir.expansion import Expansion
from ostiary.ir.match import EVERYTHING, Match
from ostiary.ir.node import Node
from ostiary.ir.rights import Right
from ostiary.model.errors import Origin
from ostiary.model.result import PolicyRef, Status, Wording
from ostiary.model.values import Json, JsonObject


class EachTemplate(Node, frozen=True):
    """A rule about Pods runs once for each Pod template that is found in the object, as if on that Pod."""


class Rule(Struct, frozen=True, weakref=True):
    """In order: match, bind, test the conditions, honour exceptions, take effect."""

    name: str  # empty for a policy's only rule; a native policy's rules are named for its bindings
    match: Match
    effect: Effect
    bindings: tuple[Binding, ...] = ()
    conditions: tuple[Condition, ...] = ()
    for_each: Binding | None = None  # gives a list; the rule runs once per item, bound before the rest
    audit_annotations: tuple[Binding, ...] = ()  # each gives a string or None
    properties: tuple[Binding, ...] = ()  # each gives a string for the rule's results in reports
    generated_from: str | None = None  # for a rule derived for workloads, the name of the rule for Pods
    needs_admission: bool = False  # reads the user, the operation or the old object
    skip_background_requests: bool = False  # writes by Ostiary's controller do not trigger it
    origin: Origin = Origin()
    broken: bool = False  # stands in for a rule that does not compile, and ends in an error
    over: EachTemplate | None = None  # exceptions still see the object as it was sent
    expansion: Expansion | None = None  # once it has matched, the rule is about the object that this makes


class Triggers(Struct, frozen=True):
    """When a policy runs. Offline commands run it regardless."""

    admission: bool = True
    background: bool = True
    schedule: str = ""  # in cron syntax
    payload: bool = False  # is about plain JSON, not Kubernetes objects


class Webhook(Struct, frozen=True):
    """What a policy asks of the webhook configuration."""

    timeout_seconds: int | None = None
    match_conditions: tuple[tuple[str, str], ...] = ()  # name and CEL, for the API server to evaluate
    guarded: bool = False  # its rules test those conditions too
    optional: bool = False  # and they only ever spare calls, so the policy may share any webhook
    early: bool = False  # its edits come before those that run only once
    once: bool = False  # its mutations must not run again when the API server reinvokes webhooks


class Note(Struct, frozen=True):
    """Something about how a policy is spelled, which its nodes no longer show. `lint` words it."""

    topic: str  # a row of docs/differences.md
    origin: Origin


class Policy(Struct, frozen=True):
    ref: PolicyRef
    rules: tuple[Rule, ...]
    wording: Wording
    fail_closed: bool = True  # failurePolicy: Fail
    triggers: Triggers = Triggers()
    webhook: Webhook = Webhook()
    first_rule_only: bool = False  # stop at the first rule that passes or fails
    scored: bool = True  # when not, reports show a fail as a warn
    annotations: dict[str, str] = {}
    status: JsonObject = {}  # fields for the status subresource that only the compiler knows
    warnings: tuple[str, ...] = ()
    load_error: str = ""  # when set, some rules may be broken or missing
    origin: Origin = Origin()
    text: str = ""  # every key and string that its author wrote, which redaction leaves alone
    rights: tuple[Right, ...] = ()  # set where a namespaced policy is compiled for serving
    rank: int = 0  # policies of a lower rank run first
    notes: tuple[Note, ...] = ()


class Exempted(Struct, frozen=True):
    """The rules that an exception is for. The policy's key and the rule names may hold wildcards."""

    kinds: tuple[str, ...]
    policy: str
    rules: tuple[str, ...] = ("*",)


class PolicyException(Struct, frozen=True, weakref=True):
    """Lets matching requests past some rules.

    With `grants` the rule still runs, and finds the grants of all matching exceptions, joined by key,
    under the name `exceptions`.
    """

    ref: PolicyRef
    exempted: tuple[Exempted, ...]
    match: Match = EVERYTHING
    bindings: tuple[Binding, ...] = ()
    conditions: tuple[Condition, ...] = ()
    grants: dict[str, list[Json]] = {}
    expires: float | None = None  # seconds since the epoch
    background: bool = True
    reported_as: Status = Status.SKIP
    priority: float = 0  # of several that match, the highest decides how it is reported
    properties: dict[str, str] = {}
    origin: Origin = Origin()
    controls: tuple[Check, ...] = ()  # what a matching request must also satisfy
    error_voids_all: bool = False  # if its conditions are an error, no exception at all lifts the rule
    warnings: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
