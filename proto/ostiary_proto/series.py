"""The names under which a worker hands over its counts. Each starts with a policy's kind and key."""

RULE_RESULTS = "rule_results"  # then the rule and the result
RULE_SECONDS = "rule_seconds"  # then the rule
POLICY_WAIT = "policy_wait"  # seconds spent waiting for lookups
# Then the rule, the result, the resource's kind, the operation, and a bucket's index or "sum".
RULE_BY_KIND = "rule_by_kind"

BUCKETS = (
    *(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.018, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0),
)
_MAX_KINDS = 200
_MAX_KIND_LENGTH = 63


class KindLabels:
    """A client chooses the kind, so only the first few become label values."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def label(self, kind: str) -> str:
        if len(self._seen) < _MAX_KINDS and len(kind) <= _MAX_KIND_LENGTH:
            self._seen.add(kind)
        return kind if kind in self._seen else "other"
