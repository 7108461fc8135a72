"""The latency SLO and each policy's cost, summed from the gateways' metrics."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from ostiary.kube.transport import read_bounded
from ostiary.model.values import JsonObject

_LONGEST_PAGE = 16 << 20
_WANTED = ("ostiary_slo_", "ostiary_policy_results_total", "ostiary_policy_seconds_total")


async def read_gateways(urls: Sequence[str]) -> JsonObject:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=3)) as session:
        pages = await asyncio.gather(*(_read(session, url) for url in urls))
    return summed([page for page in pages if page]) | {"known": len(urls)}


async def _read(session: aiohttp.ClientSession, url: str) -> str:
    try:
        async with session.get(url, allow_redirects=False, raise_for_status=True) as response:
            page = (await read_bounded(response, _LONGEST_PAGE) or b"").decode()
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return ""
    return "\n".join(line for line in page.splitlines() if line.startswith(_WANTED))


def summed(pages: Sequence[str]) -> JsonObject:
    """Counts add up over replicas. A burn rate is the worst replica's."""
    objectives: dict[str, JsonObject] = {}
    results: Counter[tuple[str, str]] = Counter()
    seconds: dict[tuple[str, str], float] = {}
    threshold = None
    for name, labels, value in _samples(pages):
        policy = labels.get("policy_kind", ""), labels.get("policy", "")
        if name == "policy_results_total":
            results[policy] += int(value)
        elif name == "policy_seconds_total":
            seconds[policy] = seconds.get(policy, 0) + value
        elif name == "slo_latency_threshold_seconds":
            threshold = value
        elif "slo" in labels:
            objective = objectives.setdefault(labels["slo"], {"reviews": 0, "good": 0, "burn": {}})
            if name in ("slo_reviews_total", "slo_good_total"):
                objective[name.split("_")[1]] += value
            elif name == "slo_objective":
                objective["target"] = value
            elif name == "slo_burn_rate":
                objective["burn"][labels["window"]] = max(value, objective["burn"].get(labels["window"], 0))
    costs = [
        {"kind": kind, "name": name, "results": count, "seconds": seconds.get((kind, name), 0)}
        for (kind, name), count in results.items()
    ]
    return {"answered": len(pages), "threshold": threshold, "objectives": objectives, "costs": costs}


def _samples(pages: Iterable[str]) -> Iterable[tuple[str, dict[str, str], float]]:
    return (
        (sample.name.removeprefix("ostiary_"), sample.labels, sample.value)
        for page in pages
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    )
