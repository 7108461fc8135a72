"""`ostiary bench`: load-tests a policy set. The run itself needs the `bench` extra."""

import argparse
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.settings import settings_from
from ostiary.cli.flags.values import at_least, processes, seconds
from ostiary.model.errors import InputError, Origin, OstiaryError, UsageError
from ostiary_loadtest import targets
from ostiary_loadtest.options import BenchOptions

EXAMPLES = """examples:
  ostiary bench policies/ --rate 20000/min --duration 60s --p99 18ms
  ostiary bench policies/ --traffic manifests/ --profile burst --html report.html
  ostiary bench policies/ --find-max
  ostiary bench policies/ --json new.json --baseline old.json
  ostiary bench --url https://127.0.0.1:9443/validate --ca ca.crt

Exits 1 if a target is missed, a verdict is wrong, a rule errs, no policy matches the traffic,
or the generator was the bottleneck."""


def configure(parser: FlagParser) -> None:
    parser.add("paths", nargs="*", metavar="PATH", help="policies (default: the starter policies)")

    flag = parser.group("load")
    flag("--rate", type=_typed(targets.rate), help="arrival rate, like 300/s (default: 20000/min)")
    flag("--duration", type=_typed(targets.duration), help="default: 60s; soak, 10m; --find-max, 10s a rate")
    flag("--profile", type=_typed(targets.profile), help="steady (default), burst, ramp or soak")
    flag("--burst-size", type=at_least(1), default=30, metavar="N", help="fresh connections a burst")
    flag("--connections", type=at_least(0), metavar="N", help="opened beforehand (default: by the rate)")
    flag("--warmup", type=seconds, default=2.0, help="load before measuring starts (default: 2s)")
    flag("--find-max", action="store_true", help="find the highest rate that holds the targets")

    flag = parser.group("traffic")
    flag(
        "--traffic",
        action="append",
        metavar="PATH",
        help="manifests, AdmissionReviews or a recording; repeatable",
    )
    flag("--mix", choices=("cluster", "pods"), help="built-in traffic (default: cluster)")
    flag("--violations", type=_typed(targets.share), metavar="PERCENT", help="in the mix (default: 10%%)")
    flag(
        "--reviews",
        type=at_least(1),
        default=1000,
        metavar="N",
        help="distinct ones in the mix, or from a recording",
    )
    flag("--seed", type=int, default=0, help="of the mix")
    flag("--webhook", choices=("validate", "mutate", "both"), help="default: both if a policy mutates")

    flag = parser.group("targets")
    flag("--p99", type=_typed(targets.milliseconds), metavar="TIME", help="default: 18ms")
    flag("--p50", type=_typed(targets.milliseconds), metavar="TIME", help="default: none")
    flag("--p999", type=_typed(targets.milliseconds), metavar="TIME", help="for p99.9 (default: none)")
    flag("--errors", type=_typed(targets.share), metavar="PERCENT", help="default: 0%%")
    flag("--memory", type=_typed(targets.mebibytes), metavar="SIZE", help="like 256Mi (default: none)")
    flag("--targets", metavar="FILE", help="a BenchTargets file (default: the one among the policies)")
    flag("--baseline", metavar="FILE", help="fail on a regression from this --json report")
    flag("--tolerance", type=_typed(targets.share), default=0.2, metavar="PERCENT", help="default: 20%%")

    flag = parser.group("the webhook")
    flag("--workers", type=processes, metavar="N", help="of the gateway that is started")
    flag("--allow-http", action="append", metavar="URL", help="let its policies call this; repeatable")
    flag("--timeout", type=_typed(targets.duration), default=10.0, help="for each answer (default: 10s)")
    flag("--url", help="drive this admission webhook, and start no gateway")
    flag("--ca", metavar="FILE", help="the authority of its certificate")
    flag("--server-name", metavar="NAME", help="the name in its certificate")
    flag("--insecure", action="store_true", help="accept any certificate")
    flag("--client-cert", metavar="FILE", help="a certificate to present")
    flag("--client-key", metavar="FILE", help="its key")
    flag("--pid", type=at_least(1), help="its process on this machine, for CPU and memory")
    flag("--metrics-url", metavar="URL", help="its metrics port, if it is Ostiary, for the policies' costs")

    flag = parser.group("load processes")
    flag("--processes", type=at_least(0), default=1, metavar="N", help="on this machine")
    flag("--remote-processes", type=at_least(0), default=0, metavar="N", help="wait for N to --join")
    flag("--listen", type=_address, metavar="HOST:PORT", help="where they join")
    flag("--join", type=_address, metavar="HOST:PORT", help="be a load process of the run that listens there")

    flag = parser.group("reports")
    flag("--json", metavar="FILE", help="write the report as JSON; - for standard output")
    flag("--html", metavar="FILE", help="write the report as one page with plots")
    _declare_idle_flags(parser)


def _declare_idle_flags(parser: FlagParser) -> None:
    parser.no_effect(
        *(flag.name for flag in parser.flags if flag.name != "--join"),
        reason="with --join, since the run that listens decides the load",
        when=lambda given: given.join,
    )
    parser.no_effect(
        *("--ca", "--server-name", "--insecure", "--client-cert", "--client-key", "--pid", "--metrics-url"),
        reason="on the gateway that bench starts; for another webhook, name it with --url",
        when=lambda given: not given.url,
    )
    parser.no_effect(
        *("--workers", "--allow-http"),
        reason="with --url: it is for the gateway that bench starts, and then it starts none",
        when=lambda given: given.url,
    )
    parser.no_effect(
        *("--mix", "--violations", "--seed"),
        reason="with --traffic, which replaces the built-in mix",
        when=lambda given: given.traffic,
    )
    parser.no_effect("--burst-size", reason="without --profile burst", when=_cannot_burst)
    parser.only_with("--baseline", "--tolerance")


def _cannot_burst(arguments: argparse.Namespace) -> bool:
    if arguments.profile:
        return bool(arguments.profile != "burst")
    return not (arguments.paths or arguments.targets)  # A targets file may choose the profile.


def run(arguments: argparse.Namespace) -> int:
    _refuse_conflicts(arguments)
    if not all(map(find_spec, ("locust", "psutil", "jinja2"))):
        raise OstiaryError(
            "`ostiary bench` needs the bench extra; in Ostiary's source, run: pip install '.[bench]'"
        )
    if arguments.join:
        from ostiary_loadtest.generator_process import join

        return 1 if join(*arguments.join) else 0
    from ostiary_loadtest.load_test import load_test
    from ostiary_loadtest.report import to_json
    from ostiary_loadtest.text_report import to_text

    for path in (arguments.json, arguments.html):
        if path and path != "-" and (Path(path).is_dir() or not os.access(Path(path).parent, os.W_OK)):
            raise InputError("cannot be written; name a file in a folder that exists", Origin(path))
    report = load_test(bench_options(arguments))
    print(to_text(report), file=sys.stderr if arguments.json == "-" else sys.stdout)
    if arguments.json == "-":
        sys.stdout.buffer.write(to_json(report))
    elif arguments.json:
        Path(arguments.json).write_bytes(to_json(report))
    if arguments.html:
        from ostiary_loadtest.html_report import to_html

        Path(arguments.html).write_text(to_html(report), encoding="utf-8")
    return 0 if report.passed else 1


def bench_options(arguments: argparse.Namespace) -> BenchOptions:
    given = vars(arguments)
    overrides = {name: given[name] for name in targets.SETTINGS if given[name] is not None}
    return settings_from(arguments, BenchOptions, overrides=overrides)


def _refuse_conflicts(arguments: argparse.Namespace) -> None:
    if arguments.client_key and not arguments.client_cert:
        raise UsageError("--client-key needs --client-cert")
    if arguments.remote_processes and not (arguments.listen and arguments.url):
        raise UsageError("--remote-processes needs --listen, and a --url that they can reach")
    if arguments.listen and not arguments.remote_processes:
        raise UsageError("--listen needs --remote-processes, the number to wait for")
    if arguments.html == "-":
        raise UsageError("--html needs a file's name; only --json goes to standard output")
    if not arguments.processes + arguments.remote_processes:
        raise UsageError("--processes 0 needs --remote-processes")


def _typed(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Have argparse show the parser's own message."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise argparse.ArgumentTypeError(f'"{text}" is not an address; write it like 10.0.0.5:5557')
    return host, int(port)
