"""`ostiary jp function`: describes JMESPath's functions, and Kyverno's."""

import argparse

from ostiary.cli.flags.parser import FlagParser
from ostiary.tools.evaluating.jmespath_help import describe_functions

EXAMPLES = """examples:
  ostiary jp function                  all of them
  ostiary jp function truncate split
"""


def configure(parser: FlagParser) -> None:
    parser.add("names", nargs="*", metavar="NAME", help="a function's name")


def run(arguments: argparse.Namespace) -> int:
    print(*describe_functions(arguments.names), sep="\n")
    return 0
