"""`ostiary replay`: shows what other policies would do to recorded traffic."""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import at_least
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.selection import selects
from ostiary.model.errors import InputError, Origin
from ostiary.model.request import Request, Route
from ostiary.tools.inputs.policies import load_policies
from ostiary.tools.inputs.policy_files import read_policy_files, unless_matching_nothing
from ostiary.tools.recording.format import Entry, read_entries, segments_of
from ostiary.tools.replaying.replayer import Replayer, Shift, split_path
from ostiary.tools.replaying.summary import Tallier, as_text
from ostiary.tools.terminal import warn

EXAMPLES = """examples:
  ostiary serve policies/ --shadow --record recording/
  ostiary replay recording/ --policies new-policies/
  ostiary replay recording/ --policies new-policies/ -o json

The exit code is 1 if a review that was allowed would surely be denied.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("recordings", nargs="+", metavar="DIR", help="a folder that `serve --record` wrote")
    add(
        "-p",
        "--policies",
        action="append",
        required=True,
        metavar="PATH",
        help="the whole new set; may be repeated",
    )
    add(
        "--examples",
        type=at_least(0),
        default=3,
        metavar="N",
        help="reviews to show for each policy (default: 3)",
    )
    add("--fail-on-unsure", action="store_true", help="exit with 1 on a new denial that is unsure, too")
    add("-o", "--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    segments = segments_of(arguments.recordings)
    files = read_policy_files(arguments.policies, warn, _stop)
    loaded = load_policies(files.documents, warn, unless_matching_nothing(warn, _stop))
    if not loaded.policies:
        raise InputError("holds no policy", Origin(", ".join(arguments.policies)))
    snapshot = Snapshot(loaded.policies, loaded.exceptions).for_admission()
    paths: dict[tuple[str, Route], set[str]] = {}
    for entry in _with_progress(segments, "Reading"):
        webhook, selection = split_path(entry.path)
        paths.setdefault((webhook, Request(entry.request).route), set()).add(selection)
    if not paths:
        raise InputError("holds no review yet", Origin(", ".join(arguments.recordings)))
    replayer = Replayer(snapshot, FileFacts(each.body for each in loaded.objects), paths, selects)
    tallier = Tallier(snapshot, arguments.examples)
    for entry in _with_progress(segments, "Replaying"):
        tallier.add(entry, replayer.replay(entry))
    summary = tallier.finish()
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(summary).decode()))
    else:
        print(*as_text(summary), sep="\n")
    doubted = arguments.fail_on_unsure and summary.unsure[Shift.DENIED].reviews
    return 1 if summary.changes[Shift.DENIED].reviews or doubted else 0


def _stop(error: InputError) -> None:
    """Without one of its policies, the set would seem to allow what that one denies."""
    raise error


def _with_progress(segments: list[Path], doing: str) -> Iterator[Entry]:
    """Show a line a second at a terminal, and in a log one for each tenth of a long recording."""
    total = sum(segment.stat().st_size for segment in segments if segment.exists()) or 1
    at_terminal, done, shown_at, shown_tenths = sys.stderr.isatty(), 0, time.monotonic(), 0
    complain = warn if doing == "Replaying" else lambda _: None
    for count, (entry, size) in enumerate(read_entries(segments, complain), 1):
        yield entry
        done += size
        if count % 1000 == 0:
            tenths = 10 * done // total
            if time.monotonic() > shown_at + 1 if at_terminal else tenths > shown_tenths:
                line = f"{doing}: {min(done / total, 1):.0%}, {count:,} reviews"
                print(line, end="\r" if at_terminal else "\n", file=sys.stderr, flush=True)
                shown_at, shown_tenths = time.monotonic(), tenths
    if at_terminal:
        print("\x1b[K", end="", file=sys.stderr)
