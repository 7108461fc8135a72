"""`ostiary adopt`: switches from Kyverno or Gatekeeper, and back."""

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.subcommands import add_subcommands

SUBCOMMANDS = {
    "look": "write chart values that match the old engine, and name what would change",
    "compare": "install a shadow, and set its verdicts beside the old engine's",
    "take-over": "compare, make Ostiary enforce, and then stop the old engine",
    "undo": "start the old engine again, and then remove Ostiary",
}
EXAMPLES = """Each can be run again, and goes on from where the cluster is.

examples:
  ostiary adopt look
  ostiary adopt compare --set image.repository=registry.example.com/ostiary
  ostiary adopt take-over
  ostiary adopt undo
"""


def configure(parser: FlagParser) -> None:
    add_subcommands(parser, SUBCOMMANDS)
