"""Turns a load test's options and files into a plan, so that bad input is refused before any load is sent."""

import math
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.files import find_files, read_documents, read_text
from ostiary.model.errors import InputError, Origin, UsageError
from ostiary.model.values import JsonObject
from ostiary.starter import starter_documents
from ostiary.tools.recording.format import is_recording, read_entries, segments_of
from ostiary.tools.terminal import warn
from ostiary_loadtest.job import Case, Endpoint
from ostiary_loadtest.options import BenchOptions
from ostiary_loadtest.oracle import Oracle, unchecked_cases
from ostiary_loadtest.reach import screen_shares, unmatched_policies
from ostiary_loadtest.report import Report, ScreenShares, read_report
from ostiary_loadtest.schedule import Load, Profile
from ostiary_loadtest.targets import KIND, Targets, read_settings
from ostiary_loadtest.text_report import per_minute
from ostiary_loadtest.traffic.files import requests_in
from ostiary_loadtest.traffic.mix import cluster_samples, pod_samples

_URL_MARKS = "/?&=%:@,;+"


class BenchPlan(Struct, frozen=True, kw_only=True):
    subject: str
    traffic: str
    load: Load
    targets: Targets
    cases: list[Case]
    endpoint: Endpoint | None  # None: start a gateway
    timeout: float
    baseline: Report | None
    policies: int  # 0 if they are not known
    unmatched_policies: list[str]
    screen: ScreenShares | None


def make_plan(options: BenchOptions) -> BenchPlan:
    if "-" in options.paths:
        raise UsageError("the gateway reads the policies too, so they must be in files, not standard input")
    url = _split_url(options.url) if options.url else None
    documents = read_documents(options.paths) if options.paths or url else starter_documents()
    settings = _settings(options, documents)
    load = _load(options, settings)
    oracle = _oracle(documents, options.paths) if options.paths or not url else None
    paths = _webhook_paths(options.webhook, url, oracle is not None and oracle.mutates)
    source, requests = _traffic(options)
    traffic = f"{source}, to {' and '.join(paths)}"
    baseline = read_report(options.baseline) if options.baseline else None
    if baseline:
        _require_comparable(baseline, load, traffic, options)
    policies = oracle.policies if oracle else 0
    return BenchPlan(
        subject=options.url or f"Ostiary with {policies} {'policy' if policies == 1 else 'policies'}",
        traffic=traffic,
        load=load,
        targets=Targets(
            p50_ms=settings.get("p50"),
            p99_ms=settings.get("p99", Targets().p99_ms),
            p999_ms=settings.get("p999"),
            error_share=settings.get("errors", 0.0),
            memory_mib=settings.get("memory"),
        ),
        cases=oracle.cases(requests, paths, with_errors=True) if oracle else unchecked_cases(requests, paths),
        endpoint=_endpoint(url, options) if url else None,
        timeout=options.timeout,
        baseline=baseline,
        policies=policies,
        unmatched_policies=unmatched_policies(oracle.snapshot, oracle.facts, requests, paths)
        if oracle
        else [],
        screen=screen_shares(oracle.snapshot, oracle.facts, requests) if oracle else None,
    )


def _settings(options: BenchOptions, documents: list[Document]) -> dict[str, Any]:
    """The targets file's settings, under the flags'."""
    found = read_documents([options.targets]) if options.targets else [d for d in documents if d.kind == KIND]
    if len(found) > 1:
        raise InputError(f"there is another in {found[0].file}; name one with --targets", found[1].origin())
    if options.targets and not found:
        raise InputError(f"holds no {KIND}", Origin(options.targets))
    return (read_settings(found[0]) if found else {}) | options.overrides


def _load(options: BenchOptions, settings: dict[str, Any]) -> Load:
    profile = settings.get("profile", Profile.STEADY)
    if options.find_max and profile in (Profile.RAMP, Profile.SOAK):
        raise UsageError(f"--find-max tries one rate at a time, so the profile cannot be {profile}")
    usual = 10.0 if options.find_max else 600.0 if profile is Profile.SOAK else 60.0
    per_second = settings.get("rate", 20000 / 60)
    connections = options.connections
    if connections is None:
        # Enough for a pause of 200 ms. Past it the generator dials, which costs it more than the gateway.
        connections = 25 if profile is Profile.BURST else min(max(25, math.ceil(per_second / 5)), 500)
    return Load(
        profile=profile,
        per_second=per_second,
        seconds=settings.get("duration", usual),
        warmup_seconds=options.warmup,
        burst_size=options.burst_size,
        connections=connections,
    )


def _oracle(documents: list[Document], paths: list[str]) -> Oracle:
    oracle = Oracle(documents)
    if not oracle.policies:
        raise InputError("holds no policy; traffic goes after --traffic", Origin(", ".join(paths)))
    for warning in oracle.warnings:
        warn(warning)
    return oracle


def _traffic(options: BenchOptions) -> tuple[str, list[JsonObject]]:
    """Describe the traffic, and return its AdmissionRequests."""
    if options.traffic:
        requests = [each for path in options.traffic for each in _requests_at(path, options.reviews)]
        if not requests:
            raise InputError("holds no manifest or AdmissionReview", Origin(", ".join(options.traffic)))
        return "from files", requests
    violating = 0.1 if options.violations is None else options.violations
    name, make = (
        ("Pod creations", pod_samples) if options.mix == "pods" else ("the cluster mix", cluster_samples)
    )
    samples = make(options.reviews, seed=options.seed, violating=violating)
    return f"{name}, {violating * 100:g}% violating", [sample.review["request"] for sample in samples]


def _requests_at(path: str, most_recorded: int) -> list[JsonObject]:
    if not is_recording(Path(path)):
        return requests_in(read_documents([path]))
    if Path(path).is_dir() and find_files([path]):
        warn(f"{path} holds a recording, so its other files are not sent; give them a --traffic of their own")
    return [entry.request for entry, _ in islice(read_entries(segments_of([path]), warn), most_recorded)]


def _split_url(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme == "https" and url.hostname and url.hostname.encode("idna") and url.port != 0:
            return url
    except ValueError:
        pass
    raise UsageError(f'--url "{text}" is not like https://HOST:PORT/PATH; admission webhooks speak only TLS')


def _webhook_paths(wanted: str | None, url: SplitResult | None, mutates: bool) -> dict[str, str]:
    query = quote(f"?{url.query}", safe=_URL_MARKS) if url and url.query else ""
    if url and url.path:
        if wanted == "both":
            raise UsageError("--webhook both needs a --url with no path; it adds /mutate and /validate")
        path = quote(url.path, safe=_URL_MARKS) + query
        return {wanted or ("mutate" if "mutat" in url.path else "validate"): path}
    both = wanted == "both" or (wanted is None and mutates)
    names = ("mutate", "validate") if both else (wanted or "validate",)
    return {name: f"/{name}{query}" for name in names}


def _endpoint(url: SplitResult, options: BenchOptions) -> Endpoint:
    return Endpoint(
        url.hostname or "",
        url.port or 443,
        read_text(options.ca) if options.ca else "",
        options.server_name or "",
        options.insecure,
        options.client_cert or "",
        options.client_key or "",
        options.timeout,
    )


def _require_comparable(baseline: Report, load: Load, traffic: str, options: BenchOptions) -> None:
    def described(load: Load, traffic: str, searching: bool) -> str:
        return f"{load.profile} at {'the highest rate' if searching else per_minute(load.per_second)} ({traffic})"

    then = described(baseline.run.load, baseline.traffic, baseline.search is not None)
    now = described(load, traffic, options.find_max)
    if then != now:
        raise InputError(
            f"was {then}, and this run is {now}; compare like with like", Origin(options.baseline or "")
        )
