"""`ostiary schema`: prints a JSON Schema of the policy kinds."""

import argparse
import json

from ostiary.cli.flags.parser import FlagParser
from ostiary.tools.schemas.for_editors import editor_schema

EXAMPLES = """examples:
  ostiary schema > ostiary.schema.json           every kind of policy; other objects pass
  ostiary schema ValidatingPolicy > vpol.json    this kind alone

An editor with yaml-language-server then completes, explains and checks each field of a file that starts with:
  # yaml-language-server: $schema=PATH/TO/ostiary.schema.json
"""


def configure(parser: FlagParser) -> None:
    parser.add(
        "kinds", nargs="*", metavar="KIND", help="such as ClusterPolicy, or Constraint for any constraint"
    )


def run(arguments: argparse.Namespace) -> int:
    print(json.dumps(editor_schema(arguments.kinds), indent=2))
    return 0
