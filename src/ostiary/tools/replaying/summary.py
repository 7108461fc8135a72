"""Counts a replay's differences by policy, namespace and user, in bounded memory."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import validation_of
from ostiary.model.request import Request
from ostiary.model.result import Action, PolicyRef
from ostiary.model.values import dig
from ostiary.tools.recording.format import RecordingEntry
from ostiary.tools.replaying.replayer import Difference, Replayed, Shift, name_of
from ostiary.tools.terminal import one_line

_MAX_KEYS = 1000
_OTHERS = "(others)"
_SHOWN_KEYS = 5
_HEADINGS = {
    Shift.DENIED: "Newly denied",
    Shift.ALLOWED: "Newly allowed",
    Shift.PATCHED: "Patched differently",
    Shift.UNCHANGED: "Still allowed",
}


class Example(Struct, frozen=True):
    uid: str
    request: str
    detail: str
    doubt: str = ""


class PolicyShift(Struct):
    reviews: int = 0
    namespaces: dict[str, int] = {}
    users: dict[str, int] = {}
    examples: list[Example] = []


class Group(Struct):
    reviews: int = 0
    policies: dict[str, PolicyShift] = {}


class Audited(Struct):
    """How a policy that does not deny fared. It is safe to enforce if it ran, and never failed or erred."""

    evaluations: int = 0
    violations: int = 0
    unsure: int = 0
    safe_to_enforce: bool = False


class Summary(Struct):
    version: int = 1
    reviews: int = 0
    changes: dict[Shift, Group] = field(
        default_factory=lambda: {shift: Group() for shift in Shift if shift is not Shift.UNCHANGED}
    )
    unsure: dict[Shift, Group] = field(default_factory=lambda: {shift: Group() for shift in Shift})
    audit: dict[str, Audited] = {}


class Tallier:
    def __init__(self, snapshot: Snapshot, examples: int) -> None:
        self._examples = examples
        validations = ((each.policy.ref, validation_of(each.rule.effect)) for each in snapshot.rules)
        audited = {
            name_of(ref): Audited() for ref, each in validations if each and Action.DENY not in each.actions
        }
        self._summary = Summary(audit=audited)
        self._evaluations: Counter[PolicyRef] = Counter()

    def add(self, entry: RecordingEntry, replayed: Replayed) -> None:
        summary = self._summary
        summary.reviews += 1
        for shift in {each.shift for each in replayed.differences}:
            own = [each for each in replayed.differences if each.shift is shift]
            sure = [each for each in own if not each.doubt]
            # One sure denial denies; but a review is allowed only if every old denial is surely gone.
            is_sure = bool(sure) if shift is Shift.DENIED else sure == own
            self._count(
                (summary.changes if is_sure else summary.unsure)[shift], sure if is_sure else own, entry
            )
        self._evaluations.update(replayed.judged_by)
        failing = {name_of(fault) for fault in replayed.faults if "deny" not in fault.actions}
        for name in summary.audit.keys() & (failing | replayed.doubts.keys()):
            summary.audit[name].unsure += name in replayed.doubts
            summary.audit[name].violations += name not in replayed.doubts

    def finish(self) -> Summary:
        for ref, count in self._evaluations.items():
            if audited := self._summary.audit.get(name_of(ref)):
                audited.evaluations += count
        for each in self._summary.audit.values():
            each.safe_to_enforce = each.evaluations > 0 and not each.violations and not each.unsure
        return self._summary

    def _count(self, group: Group, differences: list[Difference], entry: RecordingEntry) -> None:
        group.reviews += 1
        request = Request(entry.request)
        user = str(dig(entry.request, "userInfo", "username") or "(none)")
        for difference in differences:
            shift = group.policies.setdefault(difference.policy, PolicyShift())
            shift.reviews += 1
            for counts, key in ((shift.namespaces, request.namespace or "(cluster)"), (shift.users, user)):
                key = key if key in counts or len(counts) < _MAX_KEYS else _OTHERS
                counts[key] = counts.get(key, 0) + 1
            if len(shift.examples) < self._examples:
                name = "/".join(filter(None, (request.namespace, request.name)))
                about = f"{request.route.operation} {request.route.kind} {name} by {user}"
                shift.examples.append(
                    Example(str(entry.request.get("uid")), about, difference.detail, difference.doubt)
                )


def as_text(summary: Summary) -> Iterator[str]:
    yield f"Replayed {summary.reviews:,} reviews."
    for prefix, groups in (("", summary.changes), ("Unsure: ", summary.unsure)):
        for shift, group in groups.items():
            if group.reviews:
                yield f"\n{prefix}{_HEADINGS[shift].lower() if prefix else _HEADINGS[shift]}: {group.reviews:,}"
                for name, each in sorted(group.policies.items(), key=lambda pair: -pair[1].reviews):
                    yield from _policy_lines(name, each)
    if summary.audit:
        yield "\nPolicies that only audit or warn:"
        yield from (f"  {one_line(name)}: {_advice(each)}" for name, each in sorted(summary.audit.items()))
    counts = ", ".join(
        f"{_HEADINGS[shift].lower()}: {group.reviews:,}" for shift, group in summary.changes.items()
    )
    yield f"\n{counts}, unsure: {sum(group.reviews for group in summary.unsure.values()):,}"


def _policy_lines(name: str, shift: PolicyShift) -> Iterator[str]:
    yield f"  {one_line(name)}: {shift.reviews:,}"
    for label, counts in (("namespaces", shift.namespaces), ("users", shift.users)):
        shown = [f"{one_line(key)} ({count:,})" for key, count in Counter(counts).most_common(_SHOWN_KEYS)]
        more = f", and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
        yield f"    {label}: {', '.join(shown)}{more}"
    for example in shift.examples:
        yield f"    {one_line(example.uid)}  {one_line(example.request)}"
        yield f"      {one_line(example.detail)}" + (f" (unsure: {example.doubt})" if example.doubt else "")


def _advice(audited: Audited) -> str:
    if audited.safe_to_enforce:
        return f"safe to enforce: no violation in {audited.evaluations:,} evaluations"
    if audited.violations:
        return f"not safe to enforce: {audited.violations:,} reviews violate it"
    if audited.unsure:
        return f"unsure: {audited.unsure:,} verdicts hang on what was redacted or not recorded"
    return "not tried: it judged no recorded review"
