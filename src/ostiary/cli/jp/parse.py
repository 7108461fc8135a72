"""`ostiary jp parse`: shows how queries are read."""

import argparse

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.jp.sources import heading, read_queries
from ostiary.lang.jmespath.parser import parse
from ostiary.tools.evaluating.jmespath_help import outline

EXAMPLES = """examples:
  ostiary jp parse 'request.object.metadata.name | truncate(@, `9`)'
  ostiary jp parse -f query.txt
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("queries", nargs="*", metavar="QUERY", help="with none and no -f, it is read from standard input")
    add("-f", "--file", action="append", default=[], metavar="FILE", help="a file that holds a query")


def run(arguments: argparse.Namespace) -> int:
    for query in read_queries(arguments.queries, arguments.file):
        print(heading(query), *outline(parse(query)), "", sep="\n")
    return 0
