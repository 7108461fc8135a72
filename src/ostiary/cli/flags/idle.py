"""Finds the typed flags that could have no effect, given the others. Those from the environment are defaults."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ostiary.cli.flags.typed import TypedFlag

# Flags, when they have an effect, and what to say otherwise.
_Condition: TypeAlias = tuple[tuple[str, ...], object, str]

_REGISTRY = (
    "--insecure-registry",
    "--registry-ca",
    "--registry-config",
    "--trust-root",
    "--registry-timeout",
)
_LISTING = ("--cluster-wide-resources", "--concurrent", "--batch-size", "--show-performance")
_INSTALLATION = (
    *("--kubeconfig", "--name", "--service-port", "--owner", "--exception-namespace", "--gatekeeper"),
    *("--controller-user", "--cleanup-user", "--certificate-lifetime"),
)


def idle_flags(command: str, flags: Sequence[TypedFlag], arguments: argparse.Namespace) -> Iterator[str]:
    active = [flag for flag in flags if flag.value not in ("", "false") or flag.spelling.startswith("--no-")]
    conditions = list(_CONDITIONS[command](arguments)) if command in _CONDITIONS else []
    for flag in active:
        for names, has_effect, reason in conditions:
            if flag.name in names and not has_effect:
                yield f"{flag.spelling} has no effect {reason}"
        if command == "bench" and arguments.join and flag.name != "--join":
            yield f"{flag.spelling} has no effect with --join, since the run that listens decides the load"


def _of_sources(arguments: argparse.Namespace) -> Iterator[_Condition]:
    from ostiary.tools.inputs.remote import is_git_url

    lists = ("paths", "resource", "target_resource", "parameter_resource", "crd_paths", "exception")
    clones = any(is_git_url(source) for name in lists for source in getattr(arguments, name, ()))
    yield ("--git-branch", "--username", "--password"), clones, "without the URL of a git repository"
    yield _REGISTRY, arguments.registry, "without --registry"


def _of_apply(arguments: argparse.Namespace) -> Iterator[_Condition]:
    yield from _of_sources(arguments)
    yield ("--kubeconfig", "--context", *_LISTING), arguments.cluster, "without --cluster"
    yield ("--generated-exception-ttl",), arguments.generate_exceptions, "without --generate-exceptions"


def _of_bench(arguments: argparse.Namespace) -> Iterator[_Condition]:
    yield ("--tolerance",), arguments.baseline, "without --baseline"
    yield ("--seed",), not arguments.traffic, "with --traffic, which replaces the built-in mix"
    # With no --profile, a targets file may choose one.
    may_burst = arguments.profile == "burst" or (
        not arguments.profile and (arguments.paths or arguments.targets)
    )
    yield ("--burst-size",), may_burst, "without --profile burst"


def _of_serve(arguments: argparse.Namespace) -> Iterator[_Condition]:
    from ostiary.cli.serve_cluster import wanted

    yield _INSTALLATION, wanted(arguments), "without --cluster"
    yield ("--service-port",), not arguments.webhook_url, "with --webhook-url"
    yield ("--certificate-lifetime",), not arguments.tls_cert, "with --tls-cert"
    yield ("--record-sample", "--record-size"), arguments.record, "without --record"
    yield ("--trace-sample",), arguments.otlp_endpoint, "without --otlp-endpoint"


def _of_controller(arguments: argparse.Namespace) -> Iterator[_Condition]:
    dashboard = ("--dashboard-host", "--dashboard-token-file", "--gateway-metrics")
    yield dashboard, arguments.dashboard_port, "with --dashboard-port 0"
    yield ("--scan-interval", "--report-rate"), arguments.report_api != "none", "with --report-api none"


def _of_eval(arguments: argparse.Namespace) -> Iterator[_Condition]:
    yield ("--language",), arguments.language == "jmespath" or not arguments.jmespath, "with --jmespath"


_CONDITIONS: dict[str, Callable[[argparse.Namespace], Iterator[_Condition]]] = {
    "apply": _of_apply,
    "explain": _of_sources,
    "test": _of_sources,
    "eval": _of_eval,
    "bench": _of_bench,
    "serve": _of_serve,
    "controller": _of_controller,
}
