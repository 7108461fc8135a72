"""`ostiary apply`: evaluates policies against resources in files or in a cluster."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from ostiary.cli.flags.evaluation import add_evaluation_flags, input_paths, warn_of_unread_flags
from ostiary.cli.flags.exceptions import add_exception_namespace_flag
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.reading import add_reading_flags
from ostiary.cli.flags.settings import settings_from
from ostiary.cli.flags.values import at_least, lifetime
from ostiary.model.errors import OstiaryError, UsageError
from ostiary.model.result import Status
from ostiary.tools.applying.objects import FinalObjects, Narration
from ostiary.tools.applying.outputs import Failures, Output, ResultTable
from ostiary.tools.applying.pipelines.causes import gravest_cause
from ostiary.tools.applying.run import account_for_no_objects, apply
from ostiary.tools.applying.verdicts import banner, by_status, summary
from ostiary.tools.offline.loading import Inputs, load_inputs
from ostiary.tools.terminal import wants_colour, warn

EXAMPLES = """examples:
  ostiary apply policies/ -r pod.yaml
  ostiary apply policies/ -r manifests/*.yaml
  helm template chart/ | ostiary apply policies/ -r - --table
  ostiary apply policies/ -r pod.yaml --stdin | kubectl apply -f -
  ostiary apply policies/ --cluster -n shop --policy-report
  ostiary apply policies/ -r manifests/ --output-format sarif > ostiary.sarif

Exits with 1 on any fail, error or unusable input, and otherwise with 0 or --warn-exit-code.
With --detailed-exit-codes, the highest of these that applies takes the place of 1:
  3 a violation, 4 a rule's error, 5 an invalid input, 6 a broken policy, 7 a missing input
"""
_FOR_PIPELINES = ("sarif", "junit", "github")
_REFUSED = ("--http-payload", "--envoy-payload")


def configure(parser: FlagParser) -> None:
    add_evaluation_flags(parser)
    add = parser.group("cluster")
    add(
        "-c", "--cluster", action="store_true", help="evaluate a cluster's objects; -r then lists their names"
    )
    add_reading_flags(add)
    add("--cluster-wide-resources", action="store_true", help="with -n, also read cluster-scoped objects")
    add("--concurrent", type=at_least(1), default=4, metavar="N", help="kinds to list at once")
    add("--batch-size", type=at_least(1), default=500, metavar="N", help="objects in a page")
    add(
        "--continue-on-error",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="go on past a kind that cannot be listed, or an input that cannot be used",
    )
    add("--show-performance", action="store_true", help="say how long the listing took")
    parser.only_with(
        "--cluster",
        *("--kubeconfig", "--context", "--installation", "--cluster-wide-resources"),
        *("--concurrent", "--batch-size", "--show-performance"),
    )
    add = parser.group("output")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="PATH",
        help="save the resulting objects in a .yaml file or a folder",
    )
    add("-i", "--stdin", action="store_true", help="print only the resulting objects, for kubectl")
    add("-p", "--policy-report", action="store_true", help="print OpenReports documents")
    add("--generate-exceptions", action="store_true", help="print an exception for each failing workload")
    add("--generated-exception-ttl", type=lifetime, default="720h", metavar="DURATION")
    parser.only_with("--generate-exceptions", "--generated-exception-ttl")
    add_exception_namespace_flag(add, default="where the cluster's gateway says, or else ostiary")
    parser.no_effect(
        "--exception-namespace",
        reason="without --cluster or --generate-exceptions",
        when=lambda given: not (given.cluster or given.generate_exceptions),
    )
    add(
        "--output-format",
        choices=("yaml", "json", *_FOR_PIPELINES),
        default="yaml",
        help="yaml or json for reports, exceptions or --stdin, and alone for the report; the others are for CI",
    )
    add("--helm-chart", metavar="FOLDER", help="where the templates that Helm's `# Source:` lines name are")
    parser.no_effect(
        "--helm-chart",
        reason="without --output-format sarif, junit or github",
        when=lambda given: given.output_format not in _FOR_PIPELINES,
    )
    add("-t", "--table", action="store_true", help="print a table of every result")
    add("--detailed-results", action="store_true", help="print the table, with messages")
    add = parser.group("outcome")
    add("--audit-warn", action="store_true", help="count a failure that would not be denied as a warning")
    add(
        "--warn-exit-code",
        type=at_least(0, most=255),
        default=0,
        metavar="N",
        help="the exit code when there are only warnings",
    )
    add("--warn-no-pass", action="store_true", help="also use it when nothing passed")
    add("--detailed-exit-codes", action="store_true", help="tell the causes of a failed run apart; see below")
    add("--continue-on-fail", action="store_true", help="always so: no resource stops the others")
    for flag in _REFUSED:
        parser.add(flag, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    for flag in _REFUSED:
        if getattr(arguments, flag[2:].replace("-", "_")):
            raise UsageError(f"{flag} is not supported: Ostiary runs no HTTP or Envoy authorization policies")
    if not arguments.cluster and not (arguments.paths and (arguments.resource or arguments.json)):
        raise UsageError("name policies, and resources with -r or --json; or use --cluster")
    if str(arguments.output) in ("json", "yaml"):  # which the other commands' -o takes for a format
        warn(f'-o saves objects in the folder "{arguments.output}"; for results as data, use --policy-report')
    _settle_output(arguments)
    statuses: Counter[Status] = Counter()
    faults: Sequence[OstiaryError] = ()
    try:
        with ExitStack() as cleanup:
            inputs = _load_or_report(arguments, cleanup)
            warn_of_unread_flags(inputs, arguments)
            statuses, faults = _evaluate_and_print(inputs, arguments), inputs.faults
        inputs.require_whole()
    except OstiaryError as error:
        print(f"Error: {error}", file=sys.stderr)
        faults = faults or [error]
    if cause := gravest_cause(statuses, faults):
        return int(cause) if arguments.detailed_exit_codes else 1
    counts = by_status(statuses)
    nothing_passed = arguments.warn_no_pass and not counts["pass"]
    if nothing_passed:
        warn("nothing passed")
    return int(arguments.warn_exit_code) if counts["warn"] or nothing_passed else 0


def _settle_output(arguments: argparse.Namespace) -> None:
    """Standard output holds one kind of document. A format alone asks for the report."""
    streams = {
        "--policy-report": arguments.policy_report,
        "--generate-exceptions": arguments.generate_exceptions,
        "--stdin": arguments.stdin,
    }
    asked = [flag for flag, is_set in streams.items() if is_set]
    if arguments.output_format in _FOR_PIPELINES:
        if asked and "--output-format" not in arguments.typed:  # The environment gives only a default.
            arguments.output_format = "yaml"
        else:
            asked.append(f"--output-format {arguments.output_format}")
    if arguments.helm_chart and not Path(arguments.helm_chart).is_dir():
        raise UsageError(
            f"--helm-chart names the folder of a chart, and there is none at {arguments.helm_chart}"
        )
    if len(asked) > 1:
        raise UsageError(f"{asked[0]} and {asked[1]} both print documents; keep one")
    if not asked and "--output-format" in arguments.typed:
        arguments.policy_report = True


def _load_or_report(arguments: argparse.Namespace, cleanup: ExitStack) -> Inputs:
    """A pipeline gets its document even when nothing can be judged."""
    try:
        return _load(arguments, cleanup)
    except OstiaryError as error:
        if arguments.output_format in _FOR_PIPELINES:
            _pipeline_output(arguments, [error]).finish()
        raise


def _pipeline_output(arguments: argparse.Namespace, faults: Sequence[OstiaryError]) -> Output:
    from ostiary.tools.applying.pipelines.formats import pipeline_output

    return pipeline_output(arguments.output_format, faults, arguments.helm_chart)


def _load(arguments: argparse.Namespace, cleanup: ExitStack) -> Inputs:
    if not arguments.cluster:
        inputs = load_inputs(input_paths(arguments), cleanup)
        if not (inputs.subjects or inputs.faults):
            account_for_no_objects(arguments.resource)
        return inputs
    from ostiary.tools.applying.cluster import ClusterListing, load_from_cluster

    return load_from_cluster(input_paths(arguments), settings_from(arguments, ClusterListing), cleanup)


def _evaluate_and_print(inputs: Inputs, arguments: argparse.Namespace) -> Counter[Status]:
    prints_results = arguments.policy_report or arguments.generate_exceptions
    prints_documents = prints_results or arguments.stdin or arguments.output_format in _FOR_PIPELINES
    if not prints_documents:
        print(banner(inputs))
    rest = sys.stderr if prints_documents else sys.stdout
    outputs = list(_outputs(inputs, arguments, rest))
    prints_text = not (arguments.table or prints_results)
    if prints_text and arguments.output_format != "github":  # whose log shows the annotations
        outputs.append(Failures(rest))
    statuses = apply(inputs, outputs, arguments.audit_warn)
    if prints_text:
        print(summary(statuses, len(inputs.faults)), file=rest)
    return statuses


def _outputs(inputs: Inputs, arguments: argparse.Namespace, rest: TextIO) -> Iterator[Output]:
    if arguments.output:
        yield FinalObjects(path=arguments.output)
    if arguments.output_format in _FOR_PIPELINES:
        yield _pipeline_output(arguments, inputs.faults)
    elif arguments.policy_report:
        from ostiary.tools.applying.reports import PolicyReports

        yield PolicyReports(arguments.output_format, time.time())
    elif arguments.generate_exceptions:
        from ostiary.tools.applying.exceptions import DraftedExceptions

        namespaces = arguments.exception_namespace or inputs.exception_namespaces
        yield DraftedExceptions(
            inputs, namespaces, arguments.output_format, arguments.generated_exception_ttl
        )
    elif arguments.stdin and inputs.faults:  # The next program in a pipe does not see the exit code.
        warn("no object is printed, since a policy that changes it or an object that it needs may be missing")
    elif arguments.stdin:
        yield FinalObjects(arguments.output_format)
    elif not arguments.output:
        yield Narration()
    if arguments.table or arguments.detailed_results:
        colour = wants_colour(arguments.remove_color) and rest.isatty()
        yield ResultTable(rest, arguments.detailed_results, colour)
