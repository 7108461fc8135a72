"""Builds Prometheus metric families from plain counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeAlias

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ostiary_proto.series import BUCKETS

# Label values and a number. Rows with the same values add up.
Rows: TypeAlias = Iterable[tuple[tuple[str, ...], float]]

_BOUNDS = (*map(str, BUCKETS), "+Inf")


def counter(name: str, about: str, labels: Sequence[str], rows: Rows) -> Metric:
    family = CounterMetricFamily(name, about, labels=labels)
    for values, total in _summed(rows).items():
        family.add_metric(values, total)
    return family


def gauge(name: str, about: str, labels: Sequence[str], rows: Rows) -> Metric:
    family = GaugeMetricFamily(name, about, labels=labels)
    for values, total in _summed(rows).items():
        family.add_metric(values, total)
    return family


def histogram(name: str, about: str, labels: Sequence[str], rows: Rows) -> Metric:
    """Each row's last value is a bucket's index, or "sum"."""
    family = HistogramMetricFamily(name, about, labels=labels)
    totals = _summed(rows)
    for values in dict.fromkeys(key[:-1] for key in totals):
        counts = accumulate(totals.get((*values, str(index)), 0.0) for index in range(len(_BOUNDS)))
        family.add_metric(values, list(zip(_BOUNDS, counts, strict=True)), totals.get((*values, "sum"), 0.0))
    return family


def events(rows: Rows) -> Rows:
    """How many events a histogram's rows hold, whatever their buckets."""
    return ((values[:-1], count) for values, count in rows if values[-1] != "sum")


def _summed(rows: Rows) -> Mapping[tuple[str, ...], float]:
    totals: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for values, number in rows:
        totals[values] += number
    return totals
