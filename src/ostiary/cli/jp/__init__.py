"""`ostiary jp`: tries JMESPath, with the flags of `kyverno jp`."""

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.subcommands import add_subcommands

SUBCOMMANDS = {
    "query": "evaluate queries against a file",
    "parse": "show how queries are read",
    "function": "describe the functions",
}
EXAMPLES = """examples:
  ostiary jp query -i pod.yaml 'spec.containers[].image'
  ostiary jp parse 'a.b | length(@)'
  ostiary jp function truncate
"""


def configure(parser: FlagParser) -> None:
    add_subcommands(parser, SUBCOMMANDS)
