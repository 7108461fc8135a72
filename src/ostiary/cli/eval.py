"""`ostiary eval`: evaluates one CEL or JMESPath expression against each document of a file."""

import argparse
import json

from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import UsageError
from ostiary.tools.evaluating.expression import values_of

EXAMPLES = """examples:
  ostiary eval 'object.spec.containers.map(c, c.image)' pod.yaml
  ostiary eval --jmespath 'spec.containers[].image' pod.yaml
  ostiary eval --jmespath 'request.userInfo.username' review.json
  ostiary eval 'quantity("1Gi").isGreaterThan(quantity("500Mi"))'

CEL reads the document as `object`, and JMESPath starts from it. Both also have `request`: the file's own
if it is an AdmissionReview, or else a CREATE. Lookups find the file's other documents.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("expression", metavar="EXPRESSION")
    add("file", nargs="?", metavar="FILE", help="YAML or JSON, or - for standard input")
    add("-r", "--resource", metavar="FILE", help="the same, as `apply` spells it")
    add("-l", "--language", choices=("cel", "jmespath"), default="cel")
    add("--jmespath", action="store_true", help="short for --language jmespath")
    parser.no_effect(
        "--language",
        reason="with --jmespath",
        when=lambda given: given.jmespath and given.language != "jmespath",
    )
    add("-o", "--output-format", choices=("json", "yaml"), default="json")


def run(arguments: argparse.Namespace) -> int:
    if arguments.file and arguments.resource:
        raise UsageError("name one file")
    is_jmespath = arguments.jmespath or arguments.language == "jmespath"
    values = values_of(arguments.expression, arguments.file or arguments.resource, is_jmespath=is_jmespath)
    for number, value in enumerate(values):
        if arguments.output_format == "json":
            print(json.dumps(value, indent=2, ensure_ascii=False))
        else:
            print(("---\n" if number else "") + dump_yaml(value).removesuffix("...\n"), end="")
    return 0
