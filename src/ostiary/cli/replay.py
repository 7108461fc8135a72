"""`ostiary replay`: shows what other policies would do to recorded traffic."""

import argparse

import msgspec

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import at_least
from ostiary.tools.replaying.replayer import Shift
from ostiary.tools.replaying.run import replay
from ostiary.tools.replaying.summary import as_text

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
    add("--examples", type=at_least(0), default=3, metavar="N", help="reviews to show for each policy")
    add("--fail-on-unsure", action="store_true", help="exit with 1 on a new denial that is unsure, too")
    add("-o", "--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    summary = replay(arguments.recordings, arguments.policies, arguments.examples)
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(summary).decode()))
    else:
        print(*as_text(summary), sep="\n")
    doubted = arguments.fail_on_unsure and summary.unsure[Shift.DENIED].reviews
    return 1 if summary.changes[Shift.DENIED].reviews or doubted else 0
