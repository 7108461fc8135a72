"""What the linter can find, and how much each thing matters."""

from msgspec import Struct

from ostiary.model.errors import Origin

LEVELS = ("note", "warning", "error")
CHECKS = {
    "invalid": "The policy does not load.",
    "compiler-warning": "The policy loads, with a warning.",
    "same-name": "Two policies or exceptions of one kind have the same name.",
    "never-matches": "No request can reach the rule.",
    "unknown-kind": "The rule names a kind or a resource that Kubernetes does not have.",
    "unknown-field": "The rule reads, matches or writes a field that the kinds do not have.",
    "type-mismatch": "A value is compared with, passed as or written to what is of another type.",
    "unguarded-field": "The rule is an error for an object that leaves out an optional field.",
    "kyverno-refuses": "Ostiary runs this CEL, but Kyverno's type check refuses it.",
    "types-not-checked": "The policy is too large for its types to be checked in full.",
    "wildcard-fails-closed": "The rule matches every kind, and an outage would deny every write.",
    "unbounded-cost": "The cost of the rule grows quickly with the object or with the cluster.",
    "not-idempotent": "Running the mutation again changes the object again.",
    "same-path": "Two mutations write the same field.",
    "gitops-loop": "The mutation overwrites what a manifest sets, so Argo CD or Flux keeps setting it back.",
    "differs-from-kyverno": "Ostiary may allow what Kyverno denies, by a row of docs/differences.md.",
    "not-screened": "A part of the rule keeps the API server from admitting compliant writes by itself.",
    "expired-exception": "The exception has expired.",
    "broad-exception": "The exception lifts more than a set of objects from a named policy.",
    "idle-exception": "The exception is in a namespace where exceptions do not count.",
    "unused-exception": "The exception names a policy or a rule that is not there.",
}


class Problem(Struct, frozen=True):
    check: str
    level: str
    message: str
    origin: Origin
    snippet: str = ""  # configuration to paste
