"""What a gateway's metrics say of each rule during a run: its errors and its time."""

from collections import Counter, defaultdict
from typing import TypeAlias

from prometheus_client.parser import text_string_to_metric_families

from ostiary.model.errors import OstiaryError
from ostiary_loadtest.local_gateway import metrics_page
from ostiary_loadtest.report import RuleFigures

# By kind, policy and rule: the seconds, and the number of each result.
RuleCounts: TypeAlias = dict[tuple[str, str, str], Counter[str]]

_RESULTS, _SECONDS = "ostiary_policy_results_total", "ostiary_policy_seconds_total"


def read_rule_counts(metrics_url: str) -> RuleCounts:
    counts: RuleCounts = defaultdict(Counter)
    lines = metrics_page(metrics_url, "/metrics").decode(errors="replace").split("\n")
    try:
        text = "\n".join(line for line in lines if line.startswith((_RESULTS, _SECONDS)))
        for family in text_string_to_metric_families(text):
            for sample in family.samples:
                labels = sample.labels
                rule = (labels["policy_kind"], labels["policy"], labels.get("rule", ""))
                counts[rule][labels.get("result", "seconds")] += sample.value  # type: ignore[assignment]
    except (ValueError, KeyError) as error:
        raise OstiaryError(f"{metrics_url} does not give Ostiary's metrics: {error}") from None
    return counts


def rules_between(before: RuleCounts, after: RuleCounts) -> list[RuleFigures]:
    """The rules that ran, with the slowest per evaluation first."""
    rules = []
    for key, counts in after.items():
        grown = counts - before.get(key, Counter())
        seconds = grown.pop("seconds", 0.0)
        if evaluations := int(grown.total()):
            rules.append(RuleFigures(*key, evaluations, int(grown["error"]), seconds / evaluations))
    return sorted(rules, key=lambda rule: -rule.mean_seconds)
