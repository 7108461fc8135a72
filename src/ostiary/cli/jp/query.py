"""`ostiary jp query`: evaluates queries against a file."""

import argparse
import json

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.jp.sources import heading, read_queries
from ostiary.documents.files import read_text
from ostiary.documents.yaml_reader import parse_documents
from ostiary.model.errors import InputError, Origin, UsageError
from ostiary.tools.evaluating.expression import query_values

EXAMPLES = """examples:
  ostiary jp query -i pod.yaml 'spec.containers[].image' 'metadata.name | truncate(@, `9`)'
  kubectl get pods -o json | ostiary jp query -c 'items[].metadata.name'
  ostiary jp query -i review.json -q query.txt

A query starts from the document as it is written. `ostiary eval --jmespath` also gives it a `request`.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("queries", nargs="*", metavar="QUERY", help="with none and no -q, it is read from standard input")
    add("-i", "--input", default="-", metavar="FILE", help="YAML or JSON (default: standard input)")
    add("-q", "--query", action="append", default=[], metavar="FILE", help="a file that holds a query")
    add("-c", "--compact", action="store_true", help="print each result on one line")
    add("-u", "--unquoted", action="store_true", help="print a string with no quotes")


def run(arguments: argparse.Namespace) -> int:
    if arguments.input == "-" and ("-" in arguments.query or not (arguments.queries or arguments.query)):
        raise UsageError("only one of the query and the document can come from standard input")
    queries = read_queries(arguments.queries, arguments.query)
    documents = parse_documents(read_text(arguments.input), arguments.input)
    if not documents:
        raise InputError("holds no document", Origin(arguments.input))
    indent, separators = (None, (",", ":")) if arguments.compact else (2, None)
    for query in queries:
        values = list(query_values(query, documents))
        print(heading(query))
        for value in values:
            if arguments.unquoted and isinstance(value, str):
                print(value)
            else:
                print(
                    json.dumps(
                        value, indent=indent, separators=separators, sort_keys=True, ensure_ascii=False
                    )
                )
    return 0
