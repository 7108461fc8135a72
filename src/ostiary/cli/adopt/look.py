"""`ostiary adopt look`: writes chart values that match the old engine, and names what would change."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.steps import add_engine_flags
from ostiary.cluster.installation import Installation
from ostiary.model.errors import InputError, Origin
from ostiary.tools.adopting.concerns import listing
from ostiary.tools.adopting.looking.survey import survey
from ostiary.tools.adopting.switching.switch import VALUES_FILE, WRITTEN_BY, values_file
from ostiary.tools.installed.connection import LiveCluster

EXAMPLES = """It changes nothing in the cluster.

examples:
  ostiary adopt look
  ostiary adopt look --from gatekeeper --output values/from-gatekeeper.yaml
"""


def configure(parser: FlagParser) -> None:
    add_engine_flags(parser)
    parser.add("-o", "--output", default=VALUES_FILE, metavar="FILE", help="for the chart's values")


def run(arguments: argparse.Namespace) -> int:
    path = Path(arguments.output)
    if path.is_file() and not path.read_bytes().startswith(WRITTEN_BY.encode()):
        raise InputError("is not a file that this command wrote; give another --output", Origin(str(path)))
    with ExitStack() as cleanup:
        cluster = LiveCluster(cleanup, arguments.kubeconfig, arguments.context)
        found = survey(
            cluster, Installation(arguments.namespace, arguments.name), arguments.engine, gitops=False
        )
    shadow = found.release is None or found.release.is_shadow
    path.write_text(values_file(found.engine.name, found.draft.values, {}, shadow=shadow))
    print(found.headline(), *listing(found.concerns), sep="\n")
    print(f"\nThe chart's values are in {path}. Next: `ostiary adopt compare`")
    return 0
