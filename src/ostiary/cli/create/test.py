"""`ostiary create test`: writes a test suite."""

import argparse
from functools import partial

from ostiary.cli.create.common import add_list, add_output, emit, given
from ostiary.cli.flags.parser import FlagParser
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.side_files import GROUP

EXAMPLES = """examples:
  ostiary create test -p policy.yaml -r pods.yaml --pass team,labelled,web,shop,Pod --fail team,labelled,old,,Pod

A ROW is POLICY,RULE,RESOURCE,NAMESPACE,KIND, and then optionally the files of the patched and of the generated
object. The rule and the namespace may be empty. Paths are written as given, and start from the suite's folder.
"""


def configure(parser: FlagParser) -> None:
    parser.add("-n", "--name", default="test-name", help="the suite's name")
    add_list(parser, "-p", "--policy", metavar="FILE", help="a file of policies")
    add_list(parser, "-r", "--resource", metavar="FILE", help="a file of objects")
    parser.add("-f", "--values", metavar="FILE", help="a Values file")
    for result in ("pass", "fail", "skip"):
        read, help = partial(_row, result), f"a row that expects {result}"
        parser.add(
            f"--{result}", dest="rows", action="append", default=[], type=read, metavar="ROW", help=help
        )
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    head = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "Test", "metadata": {"name": arguments.name}}
    files = {"policies": arguments.policy, "resources": arguments.resource}
    return emit(
        head | files | given(variables=arguments.values) | {"results": arguments.rows}, arguments.output
    )


def _row(result: str, text: str) -> JsonObject:
    parts = text.split(",")
    if not (5 <= len(parts) <= 7 and parts[0] and parts[2]):
        raise argparse.ArgumentTypeError(f'"{text}" is not POLICY,RULE,RESOURCE,NAMESPACE,KIND')
    policy, rule, name, namespace, kind, patched, generated = [*parts, "", ""][:7]
    return given(
        policy=policy,
        rule=rule,
        kind=kind,
        resources=[f"{namespace}/{name}" if namespace else name],
        patchedResources=patched,
        generatedResource=generated,
        result=result,
    )
