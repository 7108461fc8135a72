"""`ostiary test`: runs policy test suites."""

import argparse
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import NoReturn, TextIO

from ostiary.cli.flags.artifacts import add_artifact_flags, artifact_settings
from ostiary.cli.flags.git import need_git_url
from ostiary.cli.flags.images import add_image_flags, image_settings, names_an_artifact
from ostiary.cli.flags.parser import FlagParser
from ostiary.model.errors import OstiaryError, UsageError
from ostiary.tools.inputs.remote import Git, local_path
from ostiary.tools.offline.outside import registry_facts
from ostiary.tools.suites import output
from ostiary.tools.suites.coverage import describe_coverage
from ostiary.tools.suites.outcome import RowCheck, RowSelection, RunOptions, SuiteReport
from ostiary.tools.suites.runner import FILE_NAMES, find_suite_files, run_file
from ostiary.tools.terminal import wants_colour, warn

EXAMPLES = """examples:
  ostiary test .                                 every kyverno-test.yaml under this folder
  ostiary test policies/ --strict --coverage     no row may hold without checking something
  ostiary test . -t 'policy=require-*,resource=bad-*'
  ostiary test . -o junit > results.xml
  ostiary test . --watch                         and again for each suite whose files change
"""
_POLL_SECONDS = 0.25
_POLLS_SHARE = 0.1  # of one core, however many files there are


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("paths", nargs="+", metavar="PATH", help="a folder to search, a suite file, or a git or oci:// URL")
    add(
        "-f",
        "--file-name",
        metavar="NAME",
        help=f"the name of suite files (default: {', '.join(FILE_NAMES)})",
    )
    add(
        "-t",
        "--test-case-selector",
        type=_selection,
        default=RowSelection(),
        metavar="policy=*,rule=*,resource=*",
        help="run only the rows that match these wildcards",
    )
    add("-o", "--output-format", choices=output.FORMATS, help="print one document; all else goes to stderr")
    add("-b", "--git-branch", default="", metavar="BRANCH", help="the branch of a git URL")
    need_git_url(parser, "--git-branch")
    add("--strict", action="store_true", help="fail the rows that hold without checking anything")
    add("--coverage", action="store_true", help="list the rules that no test made both pass and fail")
    add("--registry", action="store_true", help="ask image registries")
    add_image_flags(parser, lasting=False)
    add_artifact_flags(parser, in_suites=True)
    add("--fail-only", action="store_true", help="show only the tests that failed")
    add("--detailed-results", action="store_true", help="show each result's message")
    add("--remove-color", action="store_true", help="print no colour")
    add("-v", "--v", type=int, metavar="LEVEL", help="Kyverno's log level; has no effect")
    add("--require-tests", action="store_true", help="exit with 1 when no test runs")
    add("-w", "--watch", action="store_true", help="until Ctrl-C, run each suite again when its files change")
    parser.no_effect(
        "--output-format", "--require-tests", reason="with --watch", when=lambda given: given.watch
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.watch and any("://" in source or source == "-" for source in arguments.paths):
        raise UsageError("--watch takes only files and folders; clone the repository first")
    text = sys.stderr if arguments.output_format else sys.stdout
    with ExitStack() as cleanup:
        registry = registry_facts(image_settings(arguments), cleanup) if arguments.registry else None
        artifacts = artifact_settings(arguments) if registry or names_an_artifact(arguments) else None
        fetch = partial(local_path, git=Git(arguments.git_branch), cleanup=cleanup, artifacts=artifacts)
        pull = cache(fetch) if registry else None
        options = RunOptions(arguments.strict, arguments.test_case_selector, registry, pull)
        paths = [fetch(source, tests=True) for source in arguments.paths]
        names = [arguments.file_name] if arguments.file_name else FILE_NAMES
        files = find_suite_files(paths, names)
        for source, path in zip(arguments.paths, paths, strict=True):
            if (
                files
                and not any(file.is_relative_to(path) for file in files)
                and not find_suite_files([path], names)
            ):
                warn(f"there is no test in {source}")
        if arguments.watch:
            _watch(paths, names, options, arguments, text)
        if not files:
            print("\nNo test yamls available", file=text)
            if arguments.output_format:
                print(output.as_document([], arguments.output_format, detailed=False))
            if arguments.require_tests:
                raise OstiaryError("no tests found")
            return 0
        return _run_files(files, options, arguments, text)


def _run_files(files: list[Path], options: RunOptions, arguments: argparse.Namespace, text: TextIO) -> int:
    reports: list[SuiteReport] = []
    for file in files:
        for report in run_file(file, options):
            if report.error:
                report.checks = [output.load_failure(report)]
            reports.append(report)
            _show_suite(report, arguments, text)
    return _conclude(reports, arguments, text)


def _watch(
    paths: list[Path], names: Sequence[str], options: RunOptions, arguments: argparse.Namespace, text: TextIO
) -> NoReturn:
    from ostiary.tools.suites.watching import SuiteWatch
    from ostiary_gateway.files.changes import stamp

    watch, has_news = SuiteWatch(stamp), True
    while True:
        started = time.process_time()
        # An editor or git may remove a path for a moment.
        suites = find_suite_files([path for path in paths if path.exists()], names)
        due = watch.due(suites)
        pause = max(_POLL_SECONDS, (time.process_time() - started) / _POLLS_SHARE)
        if due:
            with suppress(OstiaryError):  # The summary has counted the failures.
                _run_files(due, options, arguments, text)
        if due or has_news:
            print(
                f"Ran {len(due)} of {len(suites)} suites. Watching for changes; Ctrl-C stops.",
                file=text,
                flush=True,
            )
        has_news = False
        time.sleep(_POLL_SECONDS if due else pause)


def _show_suite(report: SuiteReport, arguments: argparse.Namespace, text: TextIO) -> None:
    if report.checks and not (arguments.fail_only or arguments.output_format):
        print(f"Loading test {report.name} ( {report.path} ) ...")
        if report.scale:
            print(f"  Applying {report.scale} ...\n  Checking results ...")
        if report.counted:
            print(f"\n{_table(report.counted, arguments)}\n")
    sys.stdout.flush()
    for warning in report.warnings:
        warn(f"{report.path}: {warning}")
    remarks = [output.details(check) for check in report.checks if check.leniency or not check.holds]
    if remarks:
        print(f"In {report.path}:", *remarks, "", sep="\n", file=text)


def _conclude(reports: list[SuiteReport], arguments: argparse.Namespace, text: TextIO) -> int:
    checks = [check for report in reports for check in report.counted]
    failed = [check for check in checks if not check.holds]
    if arguments.output_format:
        shown = failed if arguments.fail_only else checks
        print(output.as_document(shown, arguments.output_format, arguments.detailed_results), flush=True)
    if arguments.coverage:
        print(describe_coverage(reports), file=text)
    if arguments.fail_only:
        print(f"\nTest Summary: {len(failed)} out of {len(checks)} tests failed\n", file=text)
    else:
        print(
            f"\nTest Summary: {len(checks) - len(failed)} tests passed and {len(failed)} tests failed\n",
            file=text,
        )
    if failed and not arguments.output_format:
        print(f"Aggregated Failed Test Cases : \n{_table(failed, arguments)}")
    if failed:
        sys.stdout.flush()
        raise OstiaryError(f"{len(failed)} tests failed")
    if not checks and arguments.test_case_selector != RowSelection():
        warn("no row matches --test-case-selector")
    if not checks and arguments.require_tests:
        raise OstiaryError("no test ran")
    return 0


def _table(checks: list[RowCheck], arguments: argparse.Namespace) -> str:
    return output.as_table(checks, arguments.detailed_results, wants_colour(arguments.remove_color))


def _selection(text: str) -> RowSelection:
    patterns = {}
    for part in filter(str.strip, text.split(",")):
        key, equals, pattern = (piece.strip() for piece in part.partition("="))
        if not equals or key not in RowSelection.__struct_fields__:
            raise argparse.ArgumentTypeError(f'"{part}" is not policy=, rule= or resource= with a pattern')
        if key in patterns:
            raise argparse.ArgumentTypeError(f"{key}= is given twice; keep one, with wildcards")
        patterns[key] = pattern or "*"
    return RowSelection(**patterns)
