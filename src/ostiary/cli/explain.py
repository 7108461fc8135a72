"""`ostiary explain`: shows why each rule gave its verdict."""

import argparse
from contextlib import ExitStack

import msgspec

from ostiary.cli.evaluation_flags import add_evaluation_flags, load_inputs
from ostiary.cli.flags import UsageError
from ostiary.model.errors import InputError
from ostiary.tools.explaining.causes import explain
from ostiary.tools.explaining.text import as_text
from ostiary.tools.terminal import wants_colour

_EXAMPLES = """examples:
  ostiary explain policies/ -r pod.yaml
  ostiary explain policy.yaml -r pod.yaml -e exceptions/ -s request.operation=UPDATE
  ostiary explain policy.yaml -r review.json -o json

The output quotes the values that policies read, a Secret's too. The exit code is 0 whatever the verdicts.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_evaluation_flags(parser)
    parser.add_argument("-o", "--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.paths and (arguments.resource or arguments.json)):
        raise UsageError("name policies, and resources with -r or --json")
    with ExitStack() as cleanup:
        inputs = load_inputs(arguments, cleanup)
        if not inputs.subjects:
            raise InputError(f"there is no object in {', '.join(arguments.resource)}")
        evaluator = inputs.evaluator()
        stories = [explain(answer) for subject in inputs.subjects for answer in evaluator.evaluate(subject)]
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(stories).decode()))
    else:
        print(*as_text(stories, wants_colour(arguments.remove_color)), sep="\n")
    return 0
